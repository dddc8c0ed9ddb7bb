//! `libwootz`. `include/wootz.h` describes each entry point, and what it takes on trust.

mod graph;
mod operation;
mod options;
mod program;
mod status;
mod stream;
mod tensor;
mod view;
