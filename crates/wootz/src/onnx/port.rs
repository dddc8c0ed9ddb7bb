//! A model's inputs and outputs, as it declares them.

use std::fmt;

use wootz_core::invalid;

use super::{data, proto};
use crate::{DType, Error, Result, Spec};

/// An input or an output of a model.
#[derive(Clone, Debug)]
pub struct Port {
    name: String,
    dtype: Option<DType>,
    shape: Option<Vec<Extent>>,
}

/// The length of one axis of a [`Port`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Extent {
    /// Always this.
    Fixed(usize),
    /// Any length, with the model's name for it, such as `batch`. The name may be empty.
    Symbolic(String),
}

impl Port {
    /// What it is called.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The element type, unless the model leaves it out.
    pub fn dtype(&self) -> Option<DType> {
        self.dtype
    }

    /// The axes, unless the model leaves them out.
    pub fn shape(&self) -> Option<&[Extent]> {
        self.shape.as_deref()
    }

    /// Fails with the name of what is not supported.
    pub(super) fn new(info: &proto::ValueInfo) -> Result<Self, String> {
        let kind = info.kind.clone().unwrap_or_default();
        let others =
            [("sequence", &kind.sequence), ("map", &kind.map), ("optional", &kind.optional)];
        if let Some((other, _)) = others.iter().find(|other| other.1.is_some()) {
            return Err(format!("an input or output of the type {other}"));
        }
        let proto::TensorType { data_type, shape } = kind.tensor.unwrap_or_default();
        let extent = |one: proto::Dimension| match one.value.map(usize::try_from) {
            Some(Ok(extent)) => Extent::Fixed(extent),
            _ => Extent::Symbolic(one.name),
        };
        Ok(Self {
            name: info.name.clone(),
            dtype: (data_type != 0).then(|| data::dtype(data_type.into())).transpose()?,
            shape: shape.map(|shape| shape.dims.into_iter().map(extent).collect()),
        })
    }

    /// `narrow` may stand in for `f32`.
    pub(super) fn check(&self, given: &Spec, narrow: Option<DType>) -> Result<()> {
        let suits =
            |own| own == given.dtype() || own == DType::F32 && narrow == Some(given.dtype());
        if !self.dtype.is_none_or(suits) {
            return Err(Error::Type(format!("the model takes {self}, not {}", given.dtype())));
        }
        let fits = |(own, &extent): (&Extent, &usize)| !matches!(own, &Extent::Fixed(own) if own != extent);
        match self.shape() {
            Some(own)
                if own.len() != given.shape().len() || !own.iter().zip(given.shape()).all(fits) =>
            {
                Err(invalid!("the model takes {self}, not the shape {:?}", given.shape()))
            }
            _ => Ok(()),
        }
    }
}

impl fmt::Display for Extent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(extent) => extent.fmt(f),
            Self::Symbolic(name) if name.is_empty() => f.write_str("?"),
            Self::Symbolic(name) => name.escape_debug().fmt(f),
        }
    }
}

/// As in `"x": f32 [batch, 3, 224, 224]`.
impl fmt::Display for Port {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.name, self.dtype.map_or("any type", DType::name))?;
        let extents = self.shape().map(|shape| Vec::from_iter(shape.iter().map(Extent::to_string)));
        extents.iter().try_for_each(|extents| write!(f, " [{}]", extents.join(", ")))
    }
}
