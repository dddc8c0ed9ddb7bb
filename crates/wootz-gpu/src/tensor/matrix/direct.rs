//! The search among tilings of a job whose factors are read where they lie.

use std::rc::Rc;

use super::arrangement::Arrangement;
use super::choice::Choice;
use super::job::Job;
use super::tiling::Tiling;
use super::{price, source};
use crate::plan::Recipe;
use crate::target::Target;
use crate::tensor::{Candidate, Scope, Search};

/// How many tile shapes the quick search prices in full.
const SHORTLIST: usize = 6;
/// Other pipelines seldom take less than this share of the likeliest one's time.
const BEST_VARIATION: f64 = 0.85;

/// What a tiling follows from. Tilings are large, so a search keeps only this.
#[derive(Clone, Copy)]
pub(in crate::tensor) struct Tile {
    /// The index of its arrangement.
    index: usize,
    choice: Choice,
}

impl Tile {
    /// The same tile for another job, if it fits.
    pub(super) fn recipe(self, job: Rc<Job>, target: &Target) -> Option<Recipe> {
        let arrangement = Arrangement::all(job).nth(self.index)?;
        let is_alike = arrangement.has_column_box() == (self.choice.column_box > 1);
        let tiling = Tiling::new(&arrangement, self.choice, target).filter(|_| is_alike)?;
        Some(source::recipe(&arrangement, &tiling, target))
    }
}

/// Prices the likeliest tile shapes with their likeliest pipeline, and then other pipelines for
/// the best of those.
pub(super) fn candidates<'a>(
    arrangements: &[Rc<Arrangement>],
    search: Search<'a>,
) -> Vec<Candidate<'a>> {
    let (target, wanted) = (search.target, SHORTLIST * search.breadth);
    let mut guesses = Vec::with_capacity(128);
    for (index, arrangement) in arrangements.iter().enumerate() {
        price::each_guess(arrangement, target, |choice, cycles| {
            guesses.push((cycles, Tile { index, choice }))
        });
    }
    // Some of the likeliest may turn out not to fit, so a few more stand by.
    let order = |a: &(f64, Tile), b: &(f64, Tile)| a.0.total_cmp(&b.0);
    if guesses.len() > 3 * wanted {
        guesses.select_nth_unstable_by(3 * wanted, order);
        guesses.truncate(3 * wanted);
    }
    guesses.sort_by(order);
    let price = |(_, tile): (f64, Tile)| {
        let arrangement = &arrangements[tile.index];
        let tiling = Tiling::new(arrangement, tile.choice, target);
        Some((price::cycles(arrangement, tiling.as_ref()?, target), tile))
    };
    let shortlist = guesses.iter().copied().filter_map(price).take(wanted).collect();

    let mut all = Vec::new();
    for (cycles, tile) in search.share(2).keep_best(shortlist, |entry| entry.0) {
        all.extend(pipelines(&arrangements[tile.index], (cycles, tile), search));
    }
    let to_candidate = |(cycles, tile): (f64, Tile)| {
        let arrangement = arrangements[tile.index].clone();
        let mut candidate = Candidate::new(cycles, move || {
            let tiling = Tiling::new(&arrangement, tile.choice, target).expect("it was priced");
            source::recipe(&arrangement, &tiling, target)
        });
        candidate.tile = Some(tile);
        candidate
    };
    search.keep_best(all, |entry| entry.0).into_iter().map(to_candidate).collect()
}

/// The best few pipelines for a priced shape.
fn pipelines(
    arrangement: &Arrangement,
    (cycles, tile): (f64, Tile),
    search: Search<'_>,
) -> Vec<(f64, Tile)> {
    let mut priced = Vec::with_capacity(8);
    priced.push((cycles, tile));
    if !search.wants(BEST_VARIATION * cycles) {
        return priced;
    }
    let likeliest = Tiling::new(arrangement, tile.choice, search.target).expect("it was priced");
    let mut known = Vec::with_capacity(8);
    known.push(likeliest.outline());
    for choice in likeliest.variations(arrangement) {
        if let Some(tiling) = &Tiling::new(arrangement, choice, search.target)
            && !known.contains(&tiling.outline())
        {
            known.push(tiling.outline());
            priced
                .push((price::cycles(arrangement, tiling, search.target), Tile { choice, ..tile }));
        }
    }
    // Tuning gains more from other shapes than from a fourth pipeline for the same one.
    let most = if search.scope == Scope::Exhaustive { usize::MAX } else { 3 };
    Search { breadth: search.breadth.min(most), ..search }.keep_best(priced, |entry| entry.0)
}
