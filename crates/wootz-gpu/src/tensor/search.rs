//! How hard selection looks, and the candidates that it finds.

use super::matrix::Tile;
use crate::plan::Recipe;
use crate::target::Target;

/// A caller who wants this many candidates wants every kind that there is.
const EXHAUSTIVE_BREADTH: usize = 50;

/// One way to do a problem. Its text is written only if it is chosen.
pub(super) struct Candidate<'a> {
    /// The cost model's estimate.
    pub cycles: f64,
    /// If it is one tiling of a product, which one.
    pub tile: Option<Tile>,
    build: Box<dyn Fn() -> Recipe + 'a>,
}

impl<'a> Candidate<'a> {
    pub fn new(cycles: f64, build: impl Fn() -> Recipe + 'a) -> Self {
        Self { cycles, tile: None, build: Box::new(build) }
    }

    pub fn recipe(&self) -> Recipe {
        (self.build)()
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// For the default, which every new shape waits for: skips whatever is unlikely to be best.
    Quick,
    /// For tuning: skips only what is sure to lose.
    Broad,
    /// For tests: tries even that.
    Exhaustive,
}

#[derive(Clone, Copy)]
pub(super) struct Search<'a> {
    pub target: &'a Target,
    pub scope: Scope,
    /// The most candidates that the caller wants.
    pub breadth: usize,
    /// What the caller's best so far takes. A quick search need not improve a slower candidate.
    pub cycles_to_beat: f64,
}

impl<'a> Search<'a> {
    /// For the best alone.
    pub fn quick(target: &'a Target) -> Self {
        Self { target, scope: Scope::Quick, breadth: 1, cycles_to_beat: f64::INFINITY }
    }

    pub fn broad(target: &'a Target, breadth: usize) -> Self {
        let scope = if breadth < EXHAUSTIVE_BREADTH { Scope::Broad } else { Scope::Exhaustive };
        Self { scope, breadth, ..Self::quick(target) }
    }

    /// For one of so many kinds of candidate.
    pub fn share(self, kinds: usize) -> Self {
        Self { breadth: self.breadth.div_ceil(kinds), ..self }
    }

    /// For rivals of these, which are sorted.
    pub fn against(self, found: &[Candidate<'_>]) -> Self {
        let best = found.first().map_or(f64::INFINITY, |best| best.cycles);
        Self { cycles_to_beat: self.cycles_to_beat.min(best), ..self }
    }

    /// Whether to look at candidates that take at least this long.
    pub fn wants(self, least_cycles: f64) -> bool {
        self.scope != Scope::Quick || least_cycles < self.cycles_to_beat
    }

    /// The cheapest `breadth` of these, cheapest first. Ties keep their order.
    pub fn keep_best<T>(self, mut choices: Vec<T>, cycles: impl Fn(&T) -> f64) -> Vec<T> {
        let order = |a: &T, b: &T| cycles(a).total_cmp(&cycles(b));
        if self.breadth > 1 {
            choices.sort_by(order);
        } else if let Some(best) =
            (0..choices.len()).min_by(|&a, &b| order(&choices[a], &choices[b]))
        {
            choices.swap(0, best);
        }
        choices.truncate(self.breadth);
        choices
    }
}
