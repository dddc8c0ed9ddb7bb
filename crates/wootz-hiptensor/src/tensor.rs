//! Tensor descriptors.

use wootz::{Layout, Spec};
use wootz_core::invalid;
use wootz_ffi::{Out, array, give};

use crate::handle::{Handle, is_set};
use crate::numbers;
use crate::status::{Status, call, call_on};

/// The alignment is not used: callers pass anything, and a run sees the pointers themselves.
#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorCreateTensorDescriptor(
    handle: Option<&Handle>,
    descriptor: Out<'_, Box<Spec>>,
    rank: u32,
    lengths: *const i64,
    strides: *const i64,
    dtype: i32,
    _alignment: u32,
) -> Status {
    call_on("hiptensorCreateTensorDescriptor", handle, |_| {
        // SAFETY: the caller gives an entry for each mode.
        let read = |name, start| unsafe { array(name, start, rank as usize) };
        let lengths = read("the list of lengths", lengths)?;
        if lengths.iter().any(|&length| length <= 0) {
            return Err(invalid!("the lengths {lengths:?} are not all positive").into());
        }
        let shape = Vec::from_iter(lengths.iter().map(|&length| length as usize));
        let layout = if !strides.is_null() {
            let strides = read("the list of strides", strides)?;
            Layout::new(&shape, &Vec::from_iter(strides.iter().map(|&stride| stride as isize)))
        } else if is_set("HIPTENSOR_DEFAULT_STRIDES_COL_MAJOR", "OFF") {
            Layout::row_major(&shape)
        } else {
            Layout::column_major(&shape)
        };
        let spec = Spec::strided(numbers::dtype(dtype)?, layout?);
        Ok(give("the place for the descriptor", descriptor, spec)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn hiptensorDestroyTensorDescriptor(descriptor: Option<Box<Spec>>) -> Status {
    destroy("hiptensorDestroyTensorDescriptor", descriptor)
}

pub fn destroy<T>(function: &'static str, object: Option<Box<T>>) -> Status {
    call(function, || {
        drop(object);
        Ok(())
    })
}
