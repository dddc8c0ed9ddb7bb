//! Attention and its gradient, in the flash manner: no score is stored, and no sum is shared.

mod few_queries;
mod hopper;
mod job;
mod mma;
mod shape;
mod splits;
mod tiles;

use wootz_core::Result;
use wootz_core::nn::{Attention, Role};

use self::job::{Job, Pass};
use self::shape::Shape;
use super::Recipe;
use crate::steps::call::Call;

const MEANS_THREADS: usize = 256;

#[derive(Clone, Copy)]
enum Method {
    ThinMma(Shape),
    FewQueries,
    Hopper(Shape),
    Mma(Shape),
    Tiles,
}

/// The best first.
fn methods(recipe: &Recipe<'_>, job: &Job<'_>, pass: Pass) -> Vec<Method> {
    let few = (pass == Pass::Forward && few_queries::suits(job)).then_some(Method::FewQueries);
    let hopper = hopper::shapes(job, pass, recipe.target).into_iter().map(Method::Hopper);
    let mma = mma::shape(job, pass, recipe.target).map(Method::Mma);
    let thin = mma::thin_shape(&job.folded(), recipe.target).filter(|_| pass == Pass::Forward);
    thin.map(Method::ThinMma)
        .into_iter()
        .chain(few)
        .chain(hopper)
        .chain(mma)
        .chain([Method::Tiles])
        .collect()
}

fn add_pass(recipe: &mut Recipe<'_>, job: &Job<'_>, pass: Pass) {
    match recipe.choose(&methods(recipe, job, pass)) {
        Method::ThinMma(shape) => mma::add_thin_steps(recipe, &job.folded(), shape),
        Method::FewQueries => few_queries::add_steps(recipe, job),
        Method::Hopper(shape) => hopper::add_steps(recipe, job, pass, shape),
        Method::Mma(shape) => mma::add_steps(recipe, job, pass, shape),
        Method::Tiles => tiles::add_steps(recipe, job, pass),
    }
}

pub(super) fn forward(recipe: &mut Recipe<'_>, options: Attention) -> Result<()> {
    add_pass(recipe, &Job::new(recipe.problem, options), Pass::Forward);
    Ok(())
}

pub(super) fn gradient(recipe: &mut Recipe<'_>, options: Attention) -> Result<()> {
    let mut job = Job::new(recipe.problem, options);
    let rows = job.rows();
    job.means = Some(recipe.scratch(job.number(), 1, rows));
    let lanes = (job.value_width * job.element.size()).div_ceil(16).next_power_of_two().min(32);
    let call = Call::new("wootz_attention_means", "nn/attention/means.cuh", MEANS_THREADS);
    let call = job.describe(call, None, &[Role::Y, Role::DY]);
    recipe.launch(
        call.constant("LANES", lanes).number("rows", rows),
        rows.div_ceil(MEANS_THREADS / lanes),
    );
    add_pass(recipe, &job, Pass::Queries);
    add_pass(recipe, &job, Pass::Keys);
    Ok(())
}
