//! Inputs that are given by name.

use wootz_core::invalid;

use super::Plan;
use crate::{Result, View};

/// The views in the order of `names`. `describe` tells what is taken, for an error.
pub(crate) fn in_order<'a>(
    names: &[&str],
    given: &[(&str, View<'a>)],
    describe: impl Fn() -> Vec<String>,
) -> Result<Vec<View<'a>>> {
    let mut views = vec![None; names.len()];
    for (position, (name, view)) in given.iter().enumerate() {
        // They mostly come in order.
        let at =
            [position].into_iter().chain(0..names.len()).find(|&at| names.get(at) == Some(name));
        let at = at.ok_or_else(|| {
            invalid!("there is no input {name:?}; the inputs are {}", describe().join(", "))
        })?;
        if views[at].replace(view.clone()).is_some() {
            return Err(invalid!("the input {name:?} is given twice"));
        }
    }
    match views.iter().position(Option::is_none) {
        Some(at) => Err(invalid!(
            "the input {:?} is missing; the inputs are {}",
            names[at],
            describe().join(", ")
        )),
        None => Ok(views.into_iter().flatten().collect()),
    }
}

impl Plan {
    /// Inputs that are named in any order, in the order that a run takes them.
    pub fn in_order<'a>(&self, inputs: &[(&str, View<'a>)]) -> Result<Vec<View<'a>>> {
        let described = |(name, spec): (&str, &crate::Spec)| {
            format!("{name:?}: {} {:?}", spec.dtype(), spec.shape())
        };
        in_order(&Vec::from_iter(self.inputs().map(|input| input.0)), inputs, || {
            self.inputs().map(described).collect()
        })
    }
}
