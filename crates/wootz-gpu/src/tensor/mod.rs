//! Selection: from a canonical problem and a target to ranked recipes. Nothing here needs a GPU.

mod cost;
mod map;
pub(crate) mod matrix;
pub(crate) mod packs;
pub(crate) mod partials;
mod reduce;
mod search;
mod selection;

use search::{Candidate, Scope, Search};
pub(crate) use selection::{Priced, Selection, ranked};
