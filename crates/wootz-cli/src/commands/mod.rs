//! One module for each command: its options, and what it does with them.

pub mod bench;
pub mod cache;
pub mod doctor;
pub mod einsum;
pub mod explain;
pub mod manual;
pub mod run;
