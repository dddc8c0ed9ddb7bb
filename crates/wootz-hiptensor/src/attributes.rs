//! The attributes of descriptors, preferences and plans.

use wootz_core::invalid;
use wootz_ffi::{array, put_all};

use crate::handle::Handle;
use crate::numbers::number_of;
use crate::plan::{Plan, Preference, switch};
use crate::problem::Problem;
use crate::status::{Failure, NOT_SUPPORTED, Result, Status, call_on, object};

const TAG: i32 = 0;
const SCALAR_TYPE: i32 = 1;
const FLOPS: i32 = 2;
const MOVED_BYTES: i32 = 3;
const PADDING_LEFT: i32 = 4;
const PADDING_RIGHT: i32 = 5;
const PADDING_VALUE: i32 = 6;

const AUTOTUNE_MODE: i32 = 0;
const CACHE_MODE: i32 = 1;
const INCREMENTAL_COUNT: i32 = 2;
const ALGORITHM: i32 = 3;
const KERNEL_RANK: i32 = 4;
const JIT_MODE: i32 = 5;

const REQUIRED_WORKSPACE: i32 = 0;

fn unknown(attribute: i32) -> Failure {
    Failure(NOT_SUPPORTED, format!("there is no attribute {attribute}"))
}

fn check_size(needed: usize, given: usize) -> Result {
    if given < needed {
        return Err(invalid!("the attribute has {needed} bytes, not {given}").into());
    }
    Ok(())
}

/// # Safety
/// `from` is null or has `size` bytes.
unsafe fn read<'a>(from: *const u8, size: usize, needed: usize) -> Result<&'a [u8]> {
    check_size(needed, size)?;
    // SAFETY: the caller vouches for at least so many bytes.
    Ok(unsafe { array("the value", from, needed) }?)
}

/// # Safety
/// `to` is null or has room for `size` bytes.
unsafe fn write(to: *mut u8, size: usize, value: &[u8]) -> Result {
    check_size(value.len(), size)?;
    // SAFETY: the caller vouches for at least so much room.
    Ok(unsafe { put_all("the place for the value", to, value) }?)
}

fn word(bytes: &[u8]) -> i32 {
    bytes.try_into().map_or(0, i32::from_ne_bytes)
}

impl Problem {
    fn attribute(&self, attribute: i32) -> Result<Vec<u8>> {
        Ok(match attribute {
            TAG => self.tag.to_ne_bytes().into(),
            SCALAR_TYPE => number_of(self.scalar_type).to_ne_bytes().into(),
            FLOPS => self.operations.to_ne_bytes().into(),
            MOVED_BYTES => self.bytes.to_ne_bytes().into(),
            PADDING_LEFT | PADDING_RIGHT => vec![0; size_of::<u32>() * self.output.shape().len()],
            PADDING_VALUE => self.padding_value.clone(),
            _ => return Err(unknown(attribute)),
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorOperationDescriptorGetAttribute(
    handle: Option<&Handle>,
    problem: Option<&Problem>,
    attribute: i32,
    value: *mut u8,
    size: usize,
) -> Status {
    call_on("hiptensorOperationDescriptorGetAttribute", handle, |_| {
        let bytes = object("the descriptor", problem)?.attribute(attribute)?;
        // SAFETY: the caller gives room for `size` bytes.
        unsafe { write(value, size, &bytes) }
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorOperationDescriptorSetAttribute(
    handle: Option<&Handle>,
    problem: Option<&mut Problem>,
    attribute: i32,
    value: *const u8,
    size: usize,
) -> Status {
    call_on("hiptensorOperationDescriptorSetAttribute", handle, |_| {
        let problem = object("the descriptor", problem)?;
        let present = problem.attribute(attribute)?;
        // SAFETY: the caller gives `size` bytes.
        let value = unsafe { read(value, size, present.len()) }?;
        match attribute {
            TAG => problem.tag = word(value).cast_unsigned(),
            FLOPS => problem.operations = f32::from_bits(word(value).cast_unsigned()),
            MOVED_BYTES => problem.bytes = f32::from_bits(word(value).cast_unsigned()),
            PADDING_VALUE => problem.padding_value = value.into(),
            _ if value == present => {}
            SCALAR_TYPE => {
                return Err(Failure(NOT_SUPPORTED, "scalars have the compute type".into()));
            }
            _ => return Err(Failure(NOT_SUPPORTED, "the padding can only be 0".into())),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorPlanPreferenceSetAttribute(
    handle: Option<&Handle>,
    preference: Option<&mut Preference>,
    attribute: i32,
    value: *const u8,
    size: usize,
) -> Status {
    call_on("hiptensorPlanPreferenceSetAttribute", handle, |_| {
        let preference = object("the preference", preference)?;
        // SAFETY: the caller gives `size` bytes.
        let value = word(unsafe { read(value, size, size_of::<i32>()) }?);
        match attribute {
            AUTOTUNE_MODE => preference.autotunes = switch("autotune mode", value)?,
            CACHE_MODE => preference.skips_cache = !switch("cache mode", value)?,
            ALGORITHM => preference.set_algorithm(value)?,
            JIT_MODE => _ = switch("JIT mode", value)?,
            // Tuning times all the candidates at once, and leaves none to pick by hand.
            INCREMENTAL_COUNT | KERNEL_RANK => {}
            _ => return Err(unknown(attribute)),
        }
        Ok(())
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorPlanGetAttribute(
    handle: Option<&Handle>,
    plan: Option<&Plan>,
    attribute: i32,
    value: *mut u8,
    size: usize,
) -> Status {
    call_on("hiptensorPlanGetAttribute", handle, |_| {
        let bytes = object("the plan", plan)?.workspace_bytes.to_ne_bytes();
        if attribute != REQUIRED_WORKSPACE {
            return Err(unknown(attribute));
        }
        // SAFETY: the caller gives room for `size` bytes.
        unsafe { write(value, size, &bytes) }
    })
}
