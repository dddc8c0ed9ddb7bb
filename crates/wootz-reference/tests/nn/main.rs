//! The naive neural-network primitives, and their verification.

mod differences;
mod faults;
#[path = "../faulty/mod.rs"]
mod faulty;
mod known;
mod random;
