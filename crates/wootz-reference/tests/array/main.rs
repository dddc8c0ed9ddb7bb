//! The naive array algorithms, and the verification that rests on them.

mod faults;
#[path = "../faulty/mod.rs"]
mod faulty;
mod known;
mod random;
mod workloads;
