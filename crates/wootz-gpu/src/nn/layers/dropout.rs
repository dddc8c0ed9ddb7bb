//! Dropout.

use wootz_core::nn::Role;
use wootz_core::{Layout, Result};

use super::loops::Nest;
use super::tensor::Tensor;
use super::{Recipe, THREADS};
use crate::steps::call::Call;

pub(in crate::nn) fn dropout(recipe: &mut Recipe<'_>) -> Result<()> {
    let [x, y] = [Role::X, Role::Y].map(|role| recipe.required(role));
    let number = Tensor::counter(&y.shape, Layout::row_major(&y.shape)?.strides().to_vec());
    let mut nest = Nest::new(&[("y", Some(&y)), ("x", Some(&x)), ("number", Some(&number))]);
    nest.add("loops", &y.shape, !0);
    nest.pack_fastest();
    recipe.note(format!("packs of {}", nest.width));
    let call = Call::new("wootz_dropout", "nn/layers/dropout.cuh", THREADS).dropping("dropping");
    nest.launch(recipe, call);
    Ok(())
}
