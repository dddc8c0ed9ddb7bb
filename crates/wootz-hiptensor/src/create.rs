//! The entry points that make an operation descriptor.

use wootz::Spec;
use wootz_ffi::{Out, give};

use crate::handle::Handle;
use crate::numbers::binary;
use crate::problem::{Kind, Problem, Term};
use crate::status::{Result, Status, call_on};
use crate::tensor::destroy;

fn create(
    function: &'static str,
    handle: Option<&Handle>,
    descriptor: Out<'_, Box<Problem>>,
    make: impl FnOnce() -> Result<Problem>,
) -> Status {
    call_on(function, handle, |_| Ok(give("the place for the descriptor", descriptor, make()?)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorCreateContraction(
    handle: Option<&Handle>,
    descriptor: Out<'_, Box<Problem>>,
    a: Option<&Spec>,
    a_modes: *const i32,
    a_op: i32,
    b: Option<&Spec>,
    b_modes: *const i32,
    b_op: i32,
    c: Option<&Spec>,
    c_modes: *const i32,
    c_op: i32,
    d: Option<&Spec>,
    d_modes: *const i32,
    compute: i32,
) -> Status {
    // SAFETY: the caller gives a label for each mode of each descriptor.
    create("hiptensorCreateContraction", handle, descriptor, || unsafe {
        let a = Term::input("A", (a, a_modes, a_op))?;
        let b = Term::input("B", (b, b_modes, b_op))?;
        let c = c.map(|_| Term::input("C", (c, c_modes, c_op))).transpose()?;
        let d = Term::output("D", (d, d_modes))?;
        Problem::summing(Kind::Contraction, None, &[a, b], c, &d, compute)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorCreateContractionTrinary(
    handle: Option<&Handle>,
    descriptor: Out<'_, Box<Problem>>,
    a: Option<&Spec>,
    a_modes: *const i32,
    a_op: i32,
    b: Option<&Spec>,
    b_modes: *const i32,
    b_op: i32,
    c: Option<&Spec>,
    c_modes: *const i32,
    c_op: i32,
    d: Option<&Spec>,
    d_modes: *const i32,
    d_op: i32,
    e: Option<&Spec>,
    e_modes: *const i32,
    compute: i32,
) -> Status {
    // SAFETY: the caller gives a label for each mode of each descriptor.
    create("hiptensorCreateContractionTrinary", handle, descriptor, || unsafe {
        let a = Term::input("A", (a, a_modes, a_op))?;
        let b = Term::input("B", (b, b_modes, b_op))?;
        let c = Term::input("C", (c, c_modes, c_op))?;
        let d = d.map(|_| Term::input("D", (d, d_modes, d_op))).transpose()?;
        let e = Term::output("E", (e, e_modes))?;
        Problem::summing(Kind::TrinaryContraction, None, &[a, b, c], d, &e, compute)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorCreateReduction(
    handle: Option<&Handle>,
    descriptor: Out<'_, Box<Problem>>,
    a: Option<&Spec>,
    a_modes: *const i32,
    a_op: i32,
    c: Option<&Spec>,
    c_modes: *const i32,
    c_op: i32,
    d: Option<&Spec>,
    d_modes: *const i32,
    fold: i32,
    compute: i32,
) -> Status {
    // SAFETY: the caller gives a label for each mode of each descriptor.
    create("hiptensorCreateReduction", handle, descriptor, || unsafe {
        let a = Term::input("A", (a, a_modes, a_op))?;
        let c = Term::input("C", (c, c_modes, c_op))?;
        let d = Term::output("D", (d, d_modes))?;
        Problem::summing(Kind::Reduction, Some(binary(fold)?.1), &[a], Some(c), &d, compute)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorCreatePermutation(
    handle: Option<&Handle>,
    descriptor: Out<'_, Box<Problem>>,
    a: Option<&Spec>,
    a_modes: *const i32,
    a_op: i32,
    b: Option<&Spec>,
    b_modes: *const i32,
    compute: i32,
) -> Status {
    // SAFETY: the caller gives a label for each mode of each descriptor.
    create("hiptensorCreatePermutation", handle, descriptor, || unsafe {
        let a = Term::input("A", (a, a_modes, a_op))?;
        let b = Term::output("B", (b, b_modes))?;
        Problem::elementwise(Kind::Permutation, &[], &[a], &b, compute)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorCreateElementwiseBinary(
    handle: Option<&Handle>,
    descriptor: Out<'_, Box<Problem>>,
    a: Option<&Spec>,
    a_modes: *const i32,
    a_op: i32,
    c: Option<&Spec>,
    c_modes: *const i32,
    c_op: i32,
    d: Option<&Spec>,
    d_modes: *const i32,
    join: i32,
    compute: i32,
) -> Status {
    // SAFETY: the caller gives a label for each mode of each descriptor.
    create("hiptensorCreateElementwiseBinary", handle, descriptor, || unsafe {
        let a = Term::input("A", (a, a_modes, a_op))?;
        let c = Term::input("C", (c, c_modes, c_op))?;
        let d = Term::output("D", (d, d_modes))?;
        Problem::elementwise(Kind::ElementwiseBinary, &[binary(join)?.0], &[a, c], &d, compute)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorCreateElementwiseTrinary(
    handle: Option<&Handle>,
    descriptor: Out<'_, Box<Problem>>,
    a: Option<&Spec>,
    a_modes: *const i32,
    a_op: i32,
    b: Option<&Spec>,
    b_modes: *const i32,
    b_op: i32,
    c: Option<&Spec>,
    c_modes: *const i32,
    c_op: i32,
    d: Option<&Spec>,
    d_modes: *const i32,
    first_join: i32,
    second_join: i32,
    compute: i32,
) -> Status {
    // SAFETY: the caller gives a label for each mode of each descriptor.
    create("hiptensorCreateElementwiseTrinary", handle, descriptor, || unsafe {
        let a = Term::input("A", (a, a_modes, a_op))?;
        let b = Term::input("B", (b, b_modes, b_op))?;
        let c = Term::input("C", (c, c_modes, c_op))?;
        let d = Term::output("D", (d, d_modes))?;
        let joins = [binary(first_join)?.0, binary(second_join)?.0];
        Problem::elementwise(Kind::ElementwiseTrinary, &joins, &[a, b, c], &d, compute)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorDestroyOperationDescriptor(descriptor: Option<Box<Problem>>) -> Status {
    destroy("hiptensorDestroyOperationDescriptor", descriptor)
}
