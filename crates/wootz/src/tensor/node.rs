//! A tensor operation as a node of a graph: its steps, and its spelling in a saved one.

use serde_json::{Value as Json, json};
use wootz_core::tensor::TensorProblem;
use wootz_core::{DeviceInfo, Expr, Problem};

use super::lowering::{self, lower};
use super::operation::Kind;
use super::schedule::schedule;
use super::signature::Signature;
use super::{Label, Operation, Path, Subscripts};
use crate::graph::Fragment;
use crate::graph::file::attributes::{Attributes, Field, spellings};
use crate::steps::{Base, Lowered, Place, Steps};
use crate::{Result, Spec};

impl Field for Label {
    fn write(&self) -> Json {
        match self {
            Self::Number(number) => number.write(),
            Self::Ellipsis => "...".into(),
        }
    }

    fn read(json: Json) -> Result<Self> {
        if json == "..." { Ok(Self::Ellipsis) } else { u32::read(json).map(Self::Number) }
    }
}

impl Field for Subscripts {
    fn write(&self) -> Json {
        match self.terms().ok().filter(|_| !self.is_text()) {
            Some(terms) => {
                json!({ "inputs": terms.inputs.write(), "output": terms.output.write() })
            }
            None => self.to_string().into(),
        }
    }

    fn read(json: Json) -> Result<Self> {
        let Json::Object(map) = json else { return String::read(json).map(Into::into) };
        let mut keys = Attributes(map);
        let (inputs, output): (Vec<Vec<Label>>, Option<Vec<Label>>) =
            (keys.take("inputs")?, keys.take("output")?);
        keys.finish().map(|()| Self::numbered(inputs, output))
    }
}

impl Field for Path {
    fn write(&self) -> Json {
        match self {
            Self::Auto => Json::Null,
            Self::Greedy => "greedy".into(),
            Self::Optimal => "optimal".into(),
            Self::Explicit(steps) => steps.write(),
        }
    }

    fn read(json: Json) -> Result<Self> {
        match json.as_str() {
            Some("greedy") => Ok(Self::Greedy),
            Some("optimal") => Ok(Self::Optimal),
            _ => Field::read(json).map(Self::Explicit),
        }
    }
}

spellings! { Kind:
    "tensor.einsum" => (Kind::Einsum) [],
    "tensor.reduce" => (Kind::Reduce(op)) [op],
    "tensor.elementwise" => (Kind::Elementwise(operators)) [operators],
}

impl Operation {
    /// Every scale factor is one.
    pub(crate) fn fragment(&self, device: &DeviceInfo, inputs: &[Spec]) -> Result<Fragment> {
        let signature = Signature::new(self, inputs.iter().collect(), None)?;
        let (lowered, reserved_bytes) = lower(&signature, &schedule(&signature)?, device)?;
        let place = |place: &lowering::Place| match *place {
            lowering::Place::Input(at) => Place(Base::Input(at), 0),
            lowering::Place::Output => Place(Base::Output(0), 0),
            lowering::Place::Workspace(offset) => Place(Base::Workspace, offset as isize),
        };
        let unscaled = |expr: &Expr| {
            expr.rewrite(&|node| if let Expr::Scaled(_, value) = node { *value } else { node })
        };
        let step = |lowering::Lowered { problem, sources, target }| {
            let formula = problem.formula().map(unscaled);
            let (inputs, output) = (problem.inputs().to_vec(), problem.output().clone());
            let problem = TensorProblem::new(inputs, output, formula, problem.precision())?;
            let (inputs, outputs) = (sources.iter().map(place).collect(), vec![place(&target)]);
            Ok(Lowered { problem: Problem::Tensor(problem), inputs, outputs })
        };
        let list = lowered.into_iter().map(step).collect::<Result<_>>()?;
        Ok(Fragment::new(Steps { device, list, reserved_bytes }, [signature.output]))
    }

    pub(crate) fn spell(&self, attributes: &mut Attributes) -> Option<&'static str> {
        attributes.put("subscripts", &self.subscripts);
        attributes.put_unless_default("input_operators", &self.input_ops);
        attributes.put_unless_default("addend", &self.addend);
        attributes.put_unless_default("precision", &self.precision);
        attributes.put_unless_default("output_dtype", &self.dtype);
        attributes.put_unless_default("path", &self.path);
        attributes.put_unless_default("memory_limit", &self.memory_limit);
        spell(&self.kind, attributes)
    }

    pub(crate) fn spelled(name: &str, attributes: &mut Attributes) -> Result<Option<Self>> {
        let Some(kind) = spelled(name, attributes)? else { return Ok(None) };
        Ok(Some(Self {
            kind,
            input_ops: attributes.take_or_default("input_operators")?,
            addend: attributes.take_or_default("addend")?,
            precision: attributes.take_or_default("precision")?,
            dtype: attributes.take("output_dtype")?,
            path: attributes.take_or_default("path")?,
            memory_limit: attributes.take("memory_limit")?,
            ..Self::einsum(attributes.take::<Subscripts>("subscripts")?)
        }))
    }
}
