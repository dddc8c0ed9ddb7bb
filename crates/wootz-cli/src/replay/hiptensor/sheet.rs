//! hipTensor's CSV. Its cells are our own spellings of what was read, and hold no comma.

use crate::measure::{Outcome, Rejection};

const FIGURES: &str = "ElapsedMs, Problem Size(GFlops), TFlops/s, TotalGBytes, GBytes/s, Result";

pub fn header(leading: &str) -> String {
    format!("{leading}, {FIGURES}\n")
}

pub fn row(leading: &str, outcome: &Outcome, was_verified: bool) -> String {
    let result = match outcome {
        Ok(_) if was_verified => "PASSED",
        Ok(_) => "BENCH",
        Err(Rejection::Failed(_)) => "FAILED",
        Err(Rejection::Skipped(_)) => "SKIPPED",
    };
    let figures = outcome.as_ref().map_or(["n/a"; 5].map(String::from), |one| {
        [
            one.seconds * 1e3,
            one.operations / 1e9,
            one.gigaflops() / 1e3,
            one.bytes / 1e9,
            one.gigabytes_per_second(),
        ]
        .map(|figure| (figure as f32).to_string())
    });
    format!("{leading}, {}, {result}\n", figures.join(", "))
}

/// As in `[[2 3] [4]]`.
pub fn cell(value: &impl std::fmt::Debug) -> String {
    format!("{value:?}").replace([',', '"'], "")
}
