//! Problems over sequences: scans, sorts, selections and their kin.
//!
//! Every operand is a batch of sequences. Its last mode runs along a sequence, and the modes before
//! that, which all operands share, count the *rows*. Each row is a problem of its own.
//!
//! Instead of rows, one sequence may have *segments*, given by [`Role::Begins`] and [`Role::Ends`].
//! They ascend and are disjoint: `0 <= begin[s] <= end[s] <= begin[s + 1]`, and none ends past the
//! sequence. Items in no segment are ignored, and their outputs are not written. The host refuses
//! other offsets before it writes anything. A GPU cannot, so it gives unspecified values but stays
//! inside its operands; [`Algorithm::CheckSegments`] finds such offsets beforehand.
//!
//! Every index is a position in the whole sequence, also where there are segments.

mod algorithm;
mod operand;
mod problem;
mod rules;

pub use algorithm::{Algorithm, Bins, Fold, Order, Source, even_edge};
pub use operand::{Operand, Role, Sequences};
pub use problem::{ArrayProblem, check_segment};
