//! The names and the attributes of operations, as files and plugins have them.

use wootz_core::invalid;

use super::attributes::{Attributes, Field, spellings};
use crate::graph::op::Kind;
use crate::graph::view::Rearrangement::*;
use crate::nn::recipe::Layer;
use crate::{Operation, Result, array, nn};

spellings! { Kind:
    "reshape" => (Kind::View(Reshape(shape))) [shape],
    "permute" => (Kind::View(Permute(axes))) [axes],
    "slice" => (Kind::View(Slice { axis, start, count, step })) [axis, start, count, step],
    "broadcast" => (Kind::View(Broadcast(shape))) [shape],
    "bitcast" => (Kind::View(Bitcast(dtype))) [dtype],
    "cast" => (Kind::Cast(dtype)) [dtype],
    "where" => (Kind::Where) [],
    "reduce" => (Kind::Reduce(op, axes)) [op, axes],
}

impl crate::graph::Op {
    /// The operation that a saved graph has under this name, with these attributes as JSON.
    pub fn parse(name: &str, attributes: &str) -> Result<Self> {
        let json = serde_json::from_str(attributes)
            .map_err(|error| invalid!("the attributes are not JSON: {error}"))?;
        Kind::spelled(name, Attributes::read(json)?).map(Into::into)
    }
}

impl Kind {
    pub(in crate::graph) fn spell(&self) -> (&'static str, Attributes) {
        let mut attributes = Attributes::default();
        let name = match self {
            Self::Unary(op) => Some(op.name()),
            Self::Binary(op) => Some(op.name()),
            Self::Narrow(dtype) => spell(&Self::Cast(*dtype), &mut attributes),
            Self::Tensor(operation) => operation.spell(&mut attributes),
            Self::Array(operation) => operation.spell(&mut attributes),
            Self::Nn(operation) => operation.spell(&mut attributes),
            other => spell(other, &mut attributes),
        };
        (name.unwrap_or("unsaved"), attributes)
    }

    /// For people.
    pub(in crate::graph) fn name(&self) -> String {
        let (name, is_gradient) = match self {
            Self::Nn(operation) => {
                match (&operation.recipe.layer, operation.recipe.options.gradient.is_some()) {
                    (Layer::Activation(function), is_gradient) => (function.name(), is_gradient),
                    (_, is_gradient) => (self.spell().0, is_gradient),
                }
            }
            Self::Engine(_) => ("a plugin's subgraph", false),
            _ => (self.spell().0, false),
        };
        let name = name.split_once('.').map_or(name, |(_, name)| name);
        format!("{name}{}", if is_gradient { "'s gradient" } else { "" })
    }

    pub(super) fn spelled(name: &str, mut attributes: Attributes) -> Result<Self> {
        let (name, given) = (name.trim().to_ascii_lowercase(), &mut attributes);
        let kind = match name.split_once('.').map(|(family, _)| family) {
            Some("tensor") => Operation::spelled(&name, given)?.map(|one| Self::Tensor(one.into())),
            Some("array") => {
                array::Operation::spelled(&name, given)?.map(|one| Self::Array(one.into()))
            }
            Some("nn") => nn::Operation::spelled(&name, given)?.map(|one| Self::Nn(one.into())),
            _ => spelled(&name, given)?
                .or(name.parse().ok().map(Self::Unary))
                .or(name.parse().ok().map(Self::Binary)),
        };
        let kind = kind.ok_or_else(|| invalid!("unknown operation {name:?}"))?;
        attributes.finish().map(|()| kind)
    }
}
