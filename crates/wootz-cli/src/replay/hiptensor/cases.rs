//! Crosses a configuration's lists into cases.
//!
//! Scale factors are arguments of a run, and verification tries 0, 1 and random ones itself. So those
//! of the file decide only whether C is read, and cases that differ in no more share one measurement.

use std::path::Path;

use wootz::{Layout, Operation, Spec, Subscripts, UnaryOp};

use super::super::{crossed, place};
use super::file::{Entry, File, Several, line};
use super::names::{Algorithm, MemoryLayout, Operator, Type, Workspace};
use super::ranges;
use super::sheet::cell;
use crate::error::{Result, bad_input};
use crate::measure::{Case, Pace, Step};

/// Its lists are taken position by position, and not crossed.
const ZIPPED_FILE: &str = "mode_test_params.yaml";
/// Of a problem that comes from a range.
const MOST_ELEMENTS: usize = 1 << 24;

const CONTRACTION: &str = "TypeA, TypeB, TypeC, TypeD, TypeCompute, Algorithm, Operator, WorkSizePreference, LogLevel, Lengths, MemoryLayout, Modes, Alpha, Beta";
const PERMUTATION: &str =
    "TypeIn, TypeCompute, Operators, LogLevel, Lengths, MemoryLayout, PermutedOrder, Alpha";
const BINARY: &str =
    "TypeIn, TypeCompute, Operators, LogLevel, Lengths, memoryLayout, PermutedOrder, Alpha, Gamma";
const TERNARY: &str = "TypeIn, TypeCompute, Operators, LogLevel, Lengths, memoryLayout, PermutedOrder, Alpha, Beta, Gamma";
const REDUCTION: &str = "TypeIn, TypeCompute, OperatorA, OperatorC, OperatorReduce, LogLevel, Lengths, memoryLayout, ReOrder, Alpha, Beta";

/// The CSV's leading columns, the cases, and each one's cells in those columns.
pub type Stated = (&'static str, Vec<Case>, Vec<String>);

/// Each operand's extents, with their line.
type Shapes = Vec<(usize, Vec<Vec<usize>>)>;

struct Crossing<'a> {
    file: &'a File,
    path: &'a Path,
    pace: Pace,
    log_level: String,
    layouts: Vec<MemoryLayout>,
    /// Alpha's, beta's and gamma's.
    scalars: [Vec<Several<f64>>; 3],
    cases: Vec<Case>,
    cells: Vec<String>,
}

pub fn of(file: &File, path: &Path, pace: Pace) -> Result<Stated> {
    let scalars = |given: &Vec<_>, usual| or(given, Several(vec![usual]));
    let mut crossing = Crossing {
        file,
        path,
        pace,
        log_level: file.log_levels.iter().fold(0, |mask, level| mask | level.0).to_string(),
        layouts: or(&file.layouts, "HIPTENSOR_MEMORY_LAYOUT_DEFAULT".to_owned().try_into()?),
        scalars: [
            scalars(&file.alphas, 1.0),
            scalars(&file.betas, 0.0),
            scalars(&file.gammas, 1.0),
        ],
        cases: Vec::new(),
        cells: Vec::new(),
    };
    if file.types.is_empty() {
        return Err(bad_input!("it has no \"Tensor Data Types\""));
    }
    let header = match [file.modes.len(), file.permuted.len(), file.kept.len()] {
        [_, 0, 0] if !file.modes.is_empty() => crossing.contractions(),
        [0, _, 0] if !file.permuted.is_empty() => {
            crossing.maps(&file.permuted, file.permuted[0].value.len())
        }
        [0, 0, _] if !file.kept.is_empty() => {
            crossing.maps(&file.kept, file.kept[0].value.len() + 1)
        }
        _ => {
            Err(bad_input!("it needs just one of \"Modes\", \"Permuted Dims\" and \"Output Dims\""))
        }
    };
    Ok((header?, crossing.cases, crossing.cells))
}

fn or<T: Clone>(given: &[T], usual: T) -> Vec<T> {
    if given.is_empty() { vec![usual] } else { given.into() }
}

fn at_line<T>(line: usize, outcome: Result<T>) -> Result<T> {
    outcome.map_err(|error| bad_input!("line {line}: {error}"))
}

/// The values of an entry that must have so many.
fn exactly<'a, T, const N: usize>(line: usize, values: &'a [T], form: &str) -> Result<&'a [T; N]> {
    values.try_into().map_err(|_| bad_input!("line {line}: the entry must be [{form}]"))
}

fn elements(shape: &[usize]) -> usize {
    shape.iter().copied().fold(1, usize::saturating_mul)
}

fn operand(
    dtype: &Type,
    shape: &[usize],
    strides: Option<&Vec<isize>>,
    layout: &MemoryLayout,
) -> Result<Spec> {
    let layout = match strides.filter(|strides| !strides.is_empty()) {
        Some(strides) => Layout::new(shape, strides),
        None if layout.0 => Layout::row_major(shape),
        None => Layout::column_major(shape),
    };
    Ok(Spec::strided(dtype.dtype()?, layout?))
}

/// With a unary operator on each of the first `count` inputs.
fn mapped(operation: Operation, operators: &[Operator], count: usize) -> Result<Operation> {
    operators.iter().take(count).enumerate().try_fold(operation, |operation, (at, op)| {
        Ok(match op.unary()? {
            UnaryOp::Identity => operation,
            op => operation.map_input(at, op),
        })
    })
}

fn is_zero(scalar: &Several<f64>) -> bool {
    scalar.0.iter().all(|&part| part == 0.0)
}

impl Crossing<'_> {
    fn indices<const N: usize>(&self, lengths: [usize; N]) -> Result<Vec<[usize; N]>> {
        if self.path.file_name().is_none_or(|name| !name.eq_ignore_ascii_case(ZIPPED_FILE))
            || lengths.contains(&0)
        {
            return Ok(crossed(lengths)?.collect());
        }
        let longest = lengths.into_iter().max().unwrap_or(0);
        Ok((0..longest).map(|at| lengths.map(|length| at.min(length - 1))).collect())
    }

    fn operators(&self) -> Result<Vec<(usize, Vec<Operator>)>> {
        let listed =
            Vec::from_iter(self.file.operators.iter().map(|one| (line(one), one.value.0.clone())));
        let usual =
            if self.file.kept.is_empty() { "HIPTENSOR_OP_IDENTITY" } else { "HIPTENSOR_OP_ADD" };
        Ok(or(&listed, (0, vec![usual.to_owned().try_into()?])))
    }

    fn add(
        &mut self,
        line: usize,
        kind: &str,
        details: String,
        steps: Vec<Step>,
        cells: &[String],
    ) {
        let Some(Step::Tensor(_, _, output)) = steps.last() else { return };
        let name = format!("{}#{}", place(self.path, line), self.cases.len() + 1);
        self.cases.push(Case::stated(name, kind, details, output.dtype(), steps, self.pace));
        self.cells.push(cells.join(", "));
    }

    fn contractions(&mut self) -> Result<&'static str> {
        let File { types, modes, strides, .. } = self.file;
        let listed = |entry: &Entry<Vec<Several<usize>>>| {
            (line(entry), entry.value.iter().map(|one| one.0.clone()).collect())
        };
        let mut shapes: Shapes = self.file.lengths.iter().map(listed).collect();
        let rank = modes[0].value.first().map_or(0, Vec::len) / 2;
        for (line, extents) in ranges::expand(self.file, 3 * rank)? {
            let [m, n, k] = [0, 1, 2].map(|part| &extents[part * rank..][..rank]);
            let [a, b, d] = [[m, k], [n, k], [m, n]].map(|parts| parts.concat());
            if [&a, &b, &d, &d].map(|one| elements(one)).into_iter().fold(0, usize::saturating_add)
                <= MOST_ELEMENTS
            {
                shapes.push((line, vec![a, b, d]));
            }
        }
        let algorithms = or(&self.file.algorithms, Algorithm((), "HIPTENSOR_ALGO_DEFAULT".into()));
        let workspaces =
            or(&self.file.workspaces, Workspace(false, "HIPTENSOR_WORKSPACE_DEFAULT".into()));
        let (operators, [alphas, betas, _]) = (self.operators()?, self.scalars.clone());
        for [kind, algorithm, ops, workspace, shape, stride, labels, layout, alpha, beta] in self
            .indices([
                types.len(),
                algorithms.len(),
                operators.len(),
                workspaces.len(),
                shapes.len(),
                strides.len().max(1),
                modes.len(),
                self.layouts.len(),
                alphas.len(),
                betas.len(),
            ])?
        {
            let ((at, shape), (ops_line, ops), layout) =
                (&shapes[shape], &operators[ops], &self.layouts[layout]);
            let [a, b, c, d, compute] =
                exactly(line(&types[kind]), &types[kind].value, "A, B, C, D, compute")?;
            let [of_a, of_b, of_d] =
                exactly::<_, 3>(line(&modes[labels]), &modes[labels].value, "A's, B's, D's")?
                    .each_ref()
                    .map(|list| Vec::from_iter(list.iter().map(|&mode| mode.cast_unsigned())));
            let shape = exactly::<_, 3>(*at, shape, "A's, B's, D's")?;
            let spec = |dtype, of: usize| {
                at_line(
                    *at,
                    operand(
                        dtype,
                        &shape[of],
                        strides.get(stride).and_then(|all| all.value.get(of)),
                        layout,
                    ),
                )
            };
            let mut operation = Operation::einsum(Subscripts::numbered([of_a, of_b], Some(of_d)))
                .precision(at_line(line(&types[kind]), compute.precision())?);
            let mut inputs = vec![spec(a, 0)?, spec(b, 1)?];
            if c.0.is_some() && !is_zero(&betas[beta]) {
                inputs.push(spec(c, 2)?);
                operation = operation.with_addend();
            }
            if workspaces[workspace].0 {
                operation = operation.workspace_limit(0);
            }
            let ops_of_each = if ops.len() == 1 { vec![ops[0].clone(); 3] } else { ops.clone() };
            let step = Step::Tensor(
                at_line(*ops_line, mapped(operation, &ops_of_each, inputs.len()))?,
                inputs,
                spec(d, 2)?,
            );
            let cells = [
                cell(a),
                cell(b),
                cell(c),
                cell(d),
                cell(compute),
                cell(&algorithms[algorithm]),
                cell(ops),
                cell(&workspaces[workspace]),
                self.log_level.clone(),
                cell(shape),
                cell(layout),
                cell(&modes[labels].value),
                cell(&alphas[alpha].0),
                cell(&betas[beta].0),
            ];
            self.add(*at, "contraction", cell(shape), vec![step], &cells);
        }
        Ok(CONTRACTION)
    }

    /// Permutations, element-wise operations or reductions, whose output has these of the input's axes.
    fn maps(&mut self, orders: &[Entry<Vec<usize>>], rank: usize) -> Result<&'static str> {
        let File { types, kept, .. } = self.file;
        let listed = |entry: &Entry<Vec<Several<usize>>>| {
            (line(entry), entry.value.iter().flat_map(|one| one.0.clone()).collect())
        };
        let mut shapes: Vec<(usize, Vec<usize>)> = self.file.lengths.iter().map(listed).collect();
        shapes.extend(
            ranges::expand(self.file, rank)?
                .into_iter()
                .filter(|one| elements(&one.1) <= MOST_ELEMENTS),
        );
        let (operators, [alphas, betas, gammas]) = (self.operators()?, self.scalars.clone());
        let (header, name) = match (kept.is_empty(), operators[0].1.len()) {
            (false, _) => (REDUCTION, "reduction"),
            (_, 3) => (BINARY, "binary"),
            (_, 5) => (TERNARY, "ternary"),
            _ => (PERMUTATION, "permutation"),
        };
        for [kind, ops, shape, order, layout, alpha, beta, gamma] in self.indices([
            types.len(),
            operators.len(),
            shapes.len(),
            orders.len(),
            self.layouts.len(),
            alphas.len(),
            betas.len(),
            gammas.len(),
        ])? {
            let ((at, shape), (ops_line, ops), layout, order) =
                (&shapes[shape], &operators[ops], &self.layouts[layout], &orders[order]);
            let [data, compute] = exactly(line(&types[kind]), &types[kind].value, "data, compute")?;
            let output: Option<Vec<_>> =
                order.value.iter().map(|&axis| shape.get(axis).copied()).collect();
            let output = output
                .filter(|output| header == REDUCTION || output.len() == shape.len())
                .ok_or_else(|| {
                    bad_input!(
                        "line {}: the axes {:?} do not suit the lengths {shape:?} of line {at}",
                        line(order),
                        order.value
                    )
                })?;
            let [x, y] =
                [shape, &output].map(|shape| at_line(*at, operand(data, shape, None, layout)));
            let map = Map {
                x: x?,
                y: y?,
                order: &order.value,
                precision: at_line(line(&types[kind]), compute.precision())?,
            };
            let steps = match (header, &ops[..]) {
                (REDUCTION, [.., fold]) if ops.len() == 1 || ops.len() == 3 => {
                    map.reduction(&ops[..ops.len() - 1], fold, !is_zero(&betas[beta]))
                }
                (PERMUTATION, [_]) | (BINARY, [_, _, _]) | (TERNARY, [_, _, _, _, _]) => {
                    map.elementwise(ops).map(|step| vec![step])
                }
                (PERMUTATION, [first, second]) => map.permutation(first, second),
                _ => Err(bad_input!("these operators are not those of a {name}")),
            };
            let identity = || "HIPTENSOR_OP_IDENTITY".to_owned();
            let ops = match (header, &ops[..]) {
                (REDUCTION, [fold]) => vec![identity(), identity(), cell(fold)],
                (REDUCTION, _) => ops.iter().map(cell).collect(),
                _ => vec![cell(ops)],
            };
            let scalars =
                [("Alpha", &alphas[alpha]), ("Beta", &betas[beta]), ("Gamma", &gammas[gamma])];
            let scalars = scalars
                .iter()
                .filter(|one| header.contains(one.0))
                .map(|one| cell(&one.1.0).replace(['[', ']'], ""));
            let middle = [self.log_level.clone(), cell(shape), cell(layout), cell(&order.value)];
            let cells = Vec::from_iter(
                [cell(data), cell(compute)].into_iter().chain(ops).chain(middle).chain(scalars),
            );
            self.add(
                *at,
                name,
                format!("{} to {}", cell(shape), cell(&order.value)),
                at_line(*ops_line, steps)?,
                &cells,
            );
        }
        Ok(header)
    }
}

/// From inputs like `x` to `y`, which has these of their axes.
struct Map<'a> {
    x: Spec,
    y: Spec,
    order: &'a [usize],
    precision: wootz::Precision,
}

impl Map<'_> {
    fn subscripts(&self, inputs: usize) -> Subscripts {
        let axes = 0..self.x.shape().len() as u32;
        Subscripts::numbered(vec![axes; inputs], Some(self.order.iter().map(|&axis| axis as u32)))
    }

    /// A unary operator for each input, and then the binary ones between them.
    fn elementwise(&self, operators: &[Operator]) -> Result<Step> {
        let count = operators.len().div_ceil(2);
        let joins: Vec<_> =
            operators[count..].iter().map(|op| Ok(op.binary()?.0)).collect::<Result<_>>()?;
        let operation =
            Operation::elementwise(&joins, self.subscripts(count)).precision(self.precision);
        Ok(Step::Tensor(
            mapped(operation, operators, count)?,
            vec![self.x.clone(); count],
            self.y.clone(),
        ))
    }

    /// As in 1.x, where the output has an operator too. That takes a second pass.
    fn permutation(&self, first: &Operator, second: &Operator) -> Result<Vec<Step>> {
        let mut steps = vec![self.elementwise(std::slice::from_ref(first))?];
        if second.unary()? != UnaryOp::Identity {
            let again = Operation::elementwise(&[], "...").map_input(0, second.unary()?);
            steps.push(Step::Tensor(again, vec![self.y.clone()], self.y.clone()));
        }
        Ok(steps)
    }

    fn reduction(
        &self,
        operators: &[Operator],
        fold: &Operator,
        reads_c: bool,
    ) -> Result<Vec<Step>> {
        let mut operation =
            Operation::reduce(fold.binary()?.1, self.subscripts(1)).precision(self.precision);
        let mut inputs = vec![self.x.clone()];
        if reads_c {
            inputs.push(self.y.clone());
            operation = operation.with_addend();
        }
        Ok(vec![Step::Tensor(mapped(operation, operators, inputs.len())?, inputs, self.y.clone())])
    }
}
