//! Reads and writes a C caller's arguments. Each function takes the argument's name, for its error.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use wootz_core::{Result, invalid};

/// Where a result goes.
pub type Out<'a, T> = Option<&'a mut MaybeUninit<T>>;

/// Refuses null.
pub fn given<T>(name: &str, argument: Option<T>) -> Result<T> {
    argument.ok_or_else(|| invalid!("{name} is null"))
}

/// As [`given`], for a pointer.
pub fn not_null<T>(name: &str, pointer: *const T) -> Result<()> {
    given(name, (!pointer.is_null()).then_some(()))
}

/// Stores a result.
pub fn put<T>(name: &str, to: Out<'_, T>, value: T) -> Result<()> {
    given(name, to)?.write(value);
    Ok(())
}

/// Hands over a new object, which comes back as an `Option<Box<T>>` to be destroyed.
pub fn give<T>(name: &str, to: Out<'_, Box<T>>, value: T) -> Result<()> {
    put(name, to, Box::new(value))
}

/// An empty array may be null.
///
/// # Safety
/// `start` is null, or points to `count` values that last for `'a`.
pub unsafe fn array<'a, T>(name: &str, start: *const T, count: usize) -> Result<&'a [T]> {
    match count {
        0 => Ok(&[]),
        _ if start.is_null() => Err(invalid!("{name} is null")),
        _ if count > isize::MAX as usize / size_of::<T>() => {
            Err(invalid!("{name} cannot have {count} entries"))
        }
        // SAFETY: the caller vouches for the values.
        _ => Ok(unsafe { std::slice::from_raw_parts(start, count) }),
    }
}

/// Fills an array.
///
/// # Safety
/// `to` is null, or has room for the values.
pub unsafe fn put_all<T: Copy>(name: &str, to: *mut T, values: &[T]) -> Result<()> {
    if !values.is_empty() {
        not_null(name, to)?;
        // SAFETY: the caller vouches for the room.
        unsafe { to.copy_from(values.as_ptr(), values.len()) };
    }
    Ok(())
}

/// Text in UTF-8.
///
/// # Safety
/// `start` is null, or a C string that lasts for `'a`.
pub unsafe fn text<'a>(name: &str, start: *const c_char) -> Result<&'a str> {
    not_null(name, start)?;
    // SAFETY: the caller vouches for the string.
    let text = unsafe { CStr::from_ptr(start) };
    text.to_str().map_err(|_| invalid!("{name} is {text:?}, which is not UTF-8"))
}
