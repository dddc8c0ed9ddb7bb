//! The extents that `Ranges` and `Random Ranges` stand for.

use std::collections::BTreeSet;

use super::super::check_count;
use super::file::{File, line};
use crate::error::{Result, bad_input};

/// Each list of `count` extents, with the line that it comes from. The draws are seeded, but are not
/// those of C's `rand`.
pub fn expand(file: &File, count: usize) -> Result<Vec<(usize, Vec<usize>)>> {
    let (mut all, mut rng) = (Vec::new(), fastrand::Rng::with_seed(0));
    let geometric = file.ranges.iter().map(|range| (range, true));
    for (range, is_geometric) in geometric.chain(file.random_ranges.iter().map(|one| (one, false)))
    {
        let lists = match (&range.value[..], is_geometric) {
            (&[low @ (1..), high, factor @ (2..), ref wanted @ ..], true)
                if low <= high && wanted.len() < 2 =>
            {
                let steps = std::iter::successors(Some(low), |last| last.checked_mul(factor));
                let steps = Vec::from_iter(steps.take_while(|&extent| extent <= high));
                let possible = steps.len().saturating_pow(count as u32);
                let wanted = wanted.first().map_or(possible, |&wanted| wanted.min(possible));
                check_count(wanted).map_err(|error| bad_input!("line {}: {error}", line(range)))?;
                let mut lists = BTreeSet::new();
                while lists.len() < wanted {
                    lists.insert(Vec::from_iter(
                        (0..count).map(|_| steps[rng.usize(..steps.len())]),
                    ));
                }
                Vec::from_iter(lists)
            }
            (&[low @ (1..), high, wanted], false) if low < high => {
                check_count(wanted).map_err(|error| bad_input!("line {}: {error}", line(range)))?;
                let draw = |_| Vec::from_iter((0..count).map(|_| rng.usize(low..high)));
                let mut lists = Vec::from_iter((0..wanted).map(draw));
                lists.sort();
                lists
            }
            _ => {
                let form = if is_geometric {
                    "least, most, factor, perhaps a count"
                } else {
                    "least, bound, count"
                };
                return Err(bad_input!("line {}: {:?} is not [{form}]", line(range), range.value));
            }
        };
        all.extend(lists.into_iter().map(|list| (line(range), list)));
        check_count(all.len())?;
    }
    Ok(all)
}
