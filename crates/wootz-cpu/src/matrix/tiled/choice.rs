//! The candidates for a contraction.

use std::fmt;

use wootz_core::tensor::{Contraction, volume};

use super::config::{COLUMNS, Form, ROWS};
use super::select::Selector;
use crate::backend::Request;
use crate::matrix::blend::Blend;
use crate::matrix::is_native;
use crate::matrix::kernel::MAX_VECTORS;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
use crate::matrix::pairs;

/// The decisions from which a whole configuration follows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Choice {
    /// The input whose free modes lie along the vectors.
    pub(super) rows: usize,
    pub(super) vectors: usize,
    pub(super) form: Form,
    /// Each reverses what the model would do.
    pub(super) flip_in_place: bool,
    pub(super) flip_prefetch: bool,
    pub(super) flip_stream: bool,
}

/// Tuning files hold this text, so it must stay as it is.
impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { rows, vectors, form, flip_in_place, flip_prefetch, flip_stream } = *self;
        write!(
            f,
            "tiled, Choice {{ rows: {rows}, vectors: {vectors}, pairs: {}, flip_in_place: \
             {flip_in_place}, flip_prefetch: {flip_prefetch}, flip_stream: {flip_stream} }}{}",
            form == Form::Squeezed,
            if form == Form::Expanded { ", 1m" } else { "" }
        )
    }
}

/// The tiles that suit a form, the best first.
fn rank_tiles(request: &Request<'_>, work: &Contraction, form: Form) -> Vec<Choice> {
    let mut ranked = Vec::new();
    for rows in 0..2 {
        for vectors in 1..=MAX_VECTORS {
            let choice = Choice {
                rows,
                vectors,
                form,
                flip_in_place: false,
                flip_prefetch: false,
                flip_stream: false,
            };
            let selector = Selector::new(request, work, choice);
            if selector.widths[COLUMNS] > 0
                && vectors <= selector.lengths[ROWS].div_ceil(selector.widths[ROWS])
            {
                ranked.push((selector.cycles(), choice));
            }
        }
    }
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.into_iter().map(|(_, choice)| choice).collect()
}

/// The best first.
pub(crate) fn choices(request: &Request<'_>, work: &Contraction) -> Vec<Choice> {
    let shorter = volume(&work.m).min(volume(&work.n));
    // The 1m method halves the number of tiles, which counts when they are brief. But it doubles
    // the packed rows, and takes another pass over each box.
    let forms: &[Form] = match request.types.arithmetic.dtype().is_complex() {
        true if volume(&work.k) <= 24 && shorter >= 256 => &[Form::Expanded, Form::Plain],
        true => &[Form::Plain, Form::Expanded],
        false => &[Form::Plain],
    };
    let ranked = rank_tiles(request, work, forms[0]);
    let best = ranked[0];
    let mut choices: Vec<_> = ranked.iter().take(2).copied().collect();
    choices.extend(ranked.iter().skip(2).find(|choice| choice.rows != best.rows));
    choices.extend(forms.get(1).map(|&other| rank_tiles(request, work, other)[0]));
    choices.push(Choice { flip_prefetch: true, ..best });
    if best.form == Form::Plain && (0..2).any(|input| is_native(work, request.types, input)) {
        choices.push(Choice { flip_in_place: true, ..best });
    }
    if Blend::recognise(work, request.types).is_some() {
        choices.push(Choice { flip_stream: true, ..best });
    }
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    if pairs::is_possible(request.machine.isa, work, request.types) {
        // Squeezing a box must be paid for by many uses.
        let pays = pairs::is_faster() && shorter >= 32;
        choices.insert(usize::from(!pays), Choice { form: Form::Squeezed, ..best });
    }
    choices
}
