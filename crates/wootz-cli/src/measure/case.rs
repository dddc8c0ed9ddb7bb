//! One thing to measure.

use wootz::{DType, Device, Operation, Plan, Spec};
use wootz_core::{Executable, PlanOptions, Problem};
use wootz_reference::workload::Workload;

use super::steps::{Pace, Step};
use crate::error::{Result, bad_input};

/// What a good allocator gives, and the most that a plan can use.
const ALIGNMENT: usize = 64;

/// Lists are crossed, so a short file can ask for any number.
const MOST_CASES: usize = 1_000_000;

/// Cases are large, so readers count them before they make them.
pub fn check_count(cases: usize) -> Result<()> {
    if cases > MOST_CASES {
        return Err(bad_input!("it makes more than {MOST_CASES} cases"));
    }
    Ok(())
}

/// An operation on packed row-major inputs of one type, unless its steps are stated in full.
#[derive(Clone)]
pub struct Case {
    pub name: String,
    /// An einsum's subscripts, or the name of an array algorithm or a layer.
    pub expression: String,
    /// Or an algorithm's settings. In one spelling, as in `i=2,j=3`.
    pub extents: String,
    pub dtype: DType,
    pub work: Work,
}

#[derive(Clone, PartialEq)]
pub enum Work {
    Tensor(TensorWork),
    Named(Workload),
    Stated(Vec<Step>, Pace),
}

#[derive(Clone, PartialEq)]
pub struct TensorWork {
    operation: Operation,
    shapes: Vec<Vec<usize>>,
}

impl Case {
    /// A case as a command line gives it. An algorithm's name is made of letters too, and means an
    /// einsum only if each of them has an extent.
    pub fn parse(expression: &str, extents: &[String], dtype: DType) -> Result<Self> {
        let extents = extents.join(" ");
        let einsum = Self::einsum(expression, &extents, dtype);
        let is_word = expression
            .split('-')
            .all(|part| part.len() > 2 && part.chars().all(char::is_alphabetic));
        let is_algorithm = Workload::names().any(|name| name.eq_ignore_ascii_case(expression));
        match einsum {
            Err(_) if is_algorithm => Self::workload(expression, &extents, dtype),
            Err(error) if is_word => {
                let names = Vec::from_iter(Workload::names()).join(", ");
                Err(bad_input!(
                    "{error}\nif an array algorithm or a layer was meant, they are {names}"
                ))
            }
            einsum => einsum,
        }
    }

    /// An array algorithm or a layer, named after it.
    pub fn workload(algorithm: &str, settings: &str, dtype: DType) -> Result<Self> {
        let settings = pairs(settings);
        let workload =
            Workload::parse(algorithm, &Vec::from_iter(settings.iter().map(String::as_str)))?;
        Ok(Self {
            name: workload.name().into(),
            expression: workload.name().into(),
            extents: settings.join(","),
            dtype,
            work: Work::Named(workload),
        })
    }

    /// An einsum, named after its subscripts.
    pub fn einsum(subscripts: &str, extents: &str, dtype: DType) -> Result<Self> {
        Self::tensor(|subscripts| Operation::einsum(subscripts), subscripts, extents, dtype)
    }

    /// The same, for any operation that subscripts describe.
    pub fn tensor(
        operation: fn(&str) -> Operation,
        subscripts: &str,
        extents: &str,
        dtype: DType,
    ) -> Result<Self> {
        wootz::internal::check_limits(subscripts)?;
        let subscripts: String = subscripts.split_whitespace().collect();
        let inputs = subscripts.split_once("->").map_or(&*subscripts, |(inputs, _)| inputs);
        if inputs.contains('.') {
            return Err(bad_input!(
                "extents cannot describe the ellipsis in {subscripts:?}; use letters"
            ));
        }
        if let Some(symbol) =
            inputs.chars().find(|&symbol| !symbol.is_alphabetic() && symbol != ',')
        {
            let hint =
                if inputs.ends_with('-') { "; quote them, or the shell takes the '>'" } else { "" };
            return Err(bad_input!(
                "{symbol:?} in the subscripts {subscripts:?} is not a letter{hint}"
            ));
        }
        let extents = parse_extents(extents)?;
        let extent = |letter: char| {
            let found = extents.iter().find(|(known, _)| *known == letter);
            found.map(|&(_, extent)| extent).ok_or_else(|| {
                bad_input!("{letter} of {subscripts:?} has no extent; give one as in {letter}=64")
            })
        };
        let shapes = inputs.split(',').map(|term| term.chars().map(extent).collect());
        let shapes = shapes.collect::<Result<_>>()?;
        if let Some((letter, _)) = extents.iter().find(|(letter, _)| !inputs.contains(*letter)) {
            return Err(bad_input!(
                "{letter} has an extent, but no input of {subscripts:?} has {letter}"
            ));
        }
        let pairs: Vec<_> =
            extents.iter().map(|(letter, extent)| format!("{letter}={extent}")).collect();
        Ok(Self {
            name: subscripts.clone(),
            work: Work::Tensor(TensorWork { operation: operation(&subscripts), shapes }),
            expression: subscripts,
            extents: pairs.join(","),
            dtype,
        })
    }

    /// `details` are in its source's own words.
    pub fn stated(
        name: String,
        kind: &str,
        details: String,
        dtype: DType,
        steps: Vec<Step>,
        pace: Pace,
    ) -> Self {
        Self {
            name,
            expression: kind.into(),
            extents: details,
            dtype,
            work: Work::Stated(steps, pace),
        }
    }

    pub fn named(self, name: &str) -> Self {
        Self { name: name.into(), ..self }
    }

    pub fn is_einsum(&self) -> bool {
        matches!(self.work, Work::Tensor(_))
    }

    pub fn is_array(&self) -> bool {
        matches!(self.work, Work::Named(Workload::Array(_)))
    }

    pub fn in_type(&self, dtype: DType) -> Self {
        Self { dtype, ..self.clone() }
    }

    /// Whether the two differ at most in their type.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.name, &self.work) == (&other.name, &other.work)
    }
}

impl TensorWork {
    /// `adjust` adds options to the operation.
    pub fn plan(
        &self,
        device: &Device,
        dtype: DType,
        adjust: impl FnOnce(Operation) -> Operation,
    ) -> wootz::Result<Plan> {
        let spec = |shape: &Vec<_>| Spec::new(dtype, shape)?.aligned_to(ALIGNMENT);
        let inputs = self.shapes.iter().map(spec).collect::<wootz::Result<Vec<_>>>()?;
        adjust(self.operation.clone()).plan(device, &inputs)
    }
}

/// The device's own choice for a problem, and then its other candidates if `every` is set.
pub fn candidates(
    device: &Device,
    problem: &Problem,
    options: PlanOptions,
    every: bool,
) -> wootz::Result<Vec<Box<dyn Executable>>> {
    let plan = |candidate| device.backend().plan(problem, &PlanOptions { candidate, ..options });
    let first = plan(0)?;
    let count = if every { first.candidate_count() } else { 1 };
    [Ok(first)].into_iter().chain((1..count).map(plan)).collect()
}

/// Pairs such as `i=2`, separated by commas, semicolons or white space.
fn pairs(text: &str) -> Vec<String> {
    let tight = text.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let pairs = tight.split(|symbol: char| symbol.is_whitespace() || ",;".contains(symbol));
    pairs.filter(|pair| !pair.is_empty()).map(String::from).collect()
}

fn parse_extents(text: &str) -> Result<Vec<(char, usize)>> {
    let mut extents: Vec<(char, usize)> = Vec::new();
    for pair in pairs(text) {
        let parsed = pair
            .split_once('=')
            .and_then(|(letter, extent)| Some((letter.parse().ok()?, extent.parse().ok()?)));
        let (letter, extent) = parsed.ok_or_else(|| {
            bad_input!("{pair:?} in {text:?} is not one letter and a whole number, as in i=512")
        })?;
        match extents.iter().find(|(known, _)| *known == letter) {
            Some(&(_, earlier)) if earlier != extent => {
                return Err(bad_input!("{letter} has two extents, {earlier} and {extent}"));
            }
            Some(_) => {}
            None => extents.push((letter, extent)),
        }
    }
    Ok(extents)
}
