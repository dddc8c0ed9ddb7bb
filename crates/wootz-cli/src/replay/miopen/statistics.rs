//! The lines that scripts look for in what `MIOpenDriver` prints about a convolution.

use super::convolution::Shape;
use crate::measure::{Case, Outcome, Rejection, Work};

pub fn lines(shape: &Shape, case: &Case, outcome: &Outcome) -> String {
    let (timed, checked, short) = match case.expression.split(' ').next_back() {
        Some("data") => ("Backward Data Conv.", "Backward Convolution Data", "bwdd"),
        Some("weights") => ("Backward Weights Conv.", "Backward Convolution Weights", "bwdw"),
        _ => ("Forward Conv.", "Forward Convolution", "fwd"),
    };
    let measured = match outcome {
        Ok(measured) => measured,
        Err(Rejection::Failed(_)) => return format!("{checked} FAILED\n"),
        Err(Rejection::Skipped(_)) => return String::new(),
    };
    let mut lines = String::new();
    if shape.is_timed {
        let Shape { batch, channels, filters, .. } = shape;
        let last_two = |list: &[usize]| [list[list.len() - 2], list[list.len() - 1]];
        let ([y, x], [height, width]) = (last_two(&shape.taps), last_two(&shape.outputs()));
        let (time, stride) = (measured.seconds * 1e3, last_two(&shape.strides)[0]);
        let written = shape.elements(short) * case.dtype.size() as f64;
        lines += &format!(
            "MIOpen {timed} Algorithm: 5, Solution: 1/wootz\n\
             GPU Kernel Time {timed} Elapsed: {time:.6} ms (average)\n\
             stats: name, n, c, ho, wo, x, y, k, flopCnt, bytesRead, bytesWritten, GFLOPs, GB/s, timeMs\n\
             stats: {short}-conv{y}x{x}u{stride}, {batch}, {channels}, {height}, {width}, {x}, {y}, {filters}, \
             {:.0}, {:.0}, {written:.0}, {:.0}, {:.0}, {time:.6}\n",
            measured.operations,
            measured.bytes - written,
            measured.gigaflops(),
            measured.gigabytes_per_second(),
        );
    }
    if matches!(case.work, Work::Stated(_, pace) if pace.verifies) {
        lines += &format!("{checked} Verifies OK on CPU reference\n");
    }
    lines
}
