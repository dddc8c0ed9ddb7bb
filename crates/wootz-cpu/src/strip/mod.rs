//! Element-wise work on strips: runs of contiguous elements that fit in the first-level cache.
//!
//! Each conversion and operator is one small vectorised loop, chosen at plan time and called
//! through a pointer. So nothing that uses them is generic over element types.

mod activation;
mod binary;
mod convert;
pub(crate) mod elementary;
mod number;
mod operators;
mod program;
mod strided;

pub(crate) use binary::{Binary, binary};
pub(crate) use convert::{Convert, converter};
pub(crate) use number::{Fold, Greatest, Least, Number, Product, Sum, with_fold, with_number};
pub(crate) use operators::{Value, from_value};
pub(crate) use program::{Bound, Program};
pub(crate) use strided::{copy_strided, gather, with_word};

/// Elements in one step of a loop. Loading them all before storing any lets the compiler
/// vectorise, and still allows a result to replace its operand.
const STEP: usize = 16;

/// `to[i] = function(from[i])`.
///
/// # Safety
/// Both strips hold `count` aligned elements. They coincide exactly or do not overlap.
#[inline(always)]
unsafe fn map<A: Copy, R: Copy>(
    from: *const u8,
    to: *mut u8,
    count: usize,
    function: impl Fn(A) -> R,
) {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        zip(
            from,
            from,
            to,
            count,
            #[inline(always)]
            |value: A, _| function(value),
        );
    }
}

/// `to[i] = function(left[i], right[i])`.
///
/// # Safety
/// As for [`map`], with each operand.
#[inline(always)]
unsafe fn zip<A: Copy, R: Copy>(
    left: *const u8,
    right: *const u8,
    to: *mut u8,
    count: usize,
    function: impl Fn(A, A) -> R,
) {
    let (left, right, to) = (left.cast::<A>(), right.cast::<A>(), to.cast::<R>());
    let mut at = 0;
    // SAFETY: every index is below `count`.
    unsafe {
        while at + STEP <= count {
            let mut results = [std::mem::MaybeUninit::<R>::uninit(); STEP];
            for (lane, result) in results.iter_mut().enumerate() {
                result.write(function(*left.add(at + lane), *right.add(at + lane)));
            }
            to.add(at).cast::<[_; STEP]>().write(results);
            at = keep_rolled(at + STEP);
        }
        while at < count {
            to.add(at).write(function(*left.add(at), *right.add(at)));
            at = keep_rolled(at + 1);
        }
    }
}

/// Hides a loop's counter from the compiler, which would otherwise unroll or vectorise a loop
/// that is already as wide as it should be: slower to build, and sometimes to run.
#[inline(always)]
pub(crate) fn keep_rolled(counter: usize) -> usize {
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    let mut counter = counter;
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    // SAFETY: there is no instruction.
    unsafe {
        std::arch::asm!("/* {0} */", inout(reg) counter, options(pure, nomem, nostack, preserves_flags));
    }
    counter
}
