//! Tensor descriptors. Their axes are always listed as batch, channels and then space.

use wootz::{DType, Layout, Result, Spec};
use wootz_core::invalid;
use wootz_ffi::{Out, array, give, given, put, put_all};

use crate::status::{Status, call, destroy};

const DATA_TYPES: [(i32, DType); 7] = {
    use DType::*;
    [(0, F16), (1, F32), (2, I32), (3, I8), (5, Bf16), (6, F64), (9, I64)]
};

/// None until it is set.
pub struct Descriptor(Option<Spec>);

pub fn spec<'a>(name: &str, descriptor: Option<&'a Descriptor>) -> Result<&'a Spec> {
    let spec = descriptor.and_then(|descriptor| descriptor.0.as_ref());
    spec.ok_or_else(|| invalid!("the descriptor of {name} is null, or was never set"))
}

/// Whole numbers that are at least `least`.
pub fn counts<T: Copy + TryInto<usize> + std::fmt::Debug>(
    name: &str,
    given: &[T],
    least: usize,
) -> Result<Vec<usize>> {
    let counts = given.iter().map(|&count| count.try_into().ok().filter(|&count| count >= least));
    counts
        .collect::<Option<_>>()
        .ok_or_else(|| invalid!("the {name} are {given:?}, and none may be under {least}"))
}

/// # Safety
/// As for [`array`].
pub unsafe fn list<'a, T>(name: &str, start: *const T, count: i32) -> Result<&'a [T]> {
    let count = usize::try_from(count).ok().filter(|&count| count > 0);
    // SAFETY: the caller's promise is passed on.
    unsafe { array(name, start, count.ok_or_else(|| invalid!("{name} needs at least one entry"))?) }
}

/// For a caller that takes `int`s.
pub fn narrowed<T: Copy + TryInto<i32> + std::fmt::Debug>(numbers: &[T]) -> Result<Vec<i32>> {
    let narrow = numbers.iter().map(|&number| number.try_into().ok());
    narrow.collect::<Option<_>>().ok_or_else(|| invalid!("{numbers:?} do not fit in an int"))
}

/// Stores one number in each place.
pub fn put_each<const N: usize>(places: [Out<'_, i32>; N], numbers: &[i32]) -> Result<()> {
    if numbers.len() != N {
        return Err(invalid!("this call is for two spatial axes"));
    }
    places
        .into_iter()
        .zip(numbers)
        .try_for_each(|(to, &number)| put("a place for a result", to, number))
}

fn set(descriptor: Option<&mut Descriptor>, dtype: i32, layout: Layout) -> Result<()> {
    let found = DATA_TYPES.iter().find(|entry| entry.0 == dtype);
    let dtype = found.ok_or_else(|| invalid!("the data type {dtype} is not supported"))?.1;
    given("the descriptor", descriptor)?.0 = Some(Spec::strided(dtype, layout));
    Ok(())
}

fn layout<T: Copy + TryInto<usize> + std::fmt::Debug>(
    lengths: &[T],
    strides: Option<&[T]>,
) -> Result<Layout> {
    let shape = counts("lengths", lengths, 1)?;
    let Some(strides) = strides else { return Layout::row_major(&shape) };
    Layout::new(
        &shape,
        &Vec::from_iter(counts("strides", strides, 0)?.into_iter().map(usize::cast_signed)),
    )
}

/// The type's number, and then the lengths and the strides.
fn described(descriptor: Option<&Descriptor>) -> Result<(i32, [Vec<i32>; 2])> {
    let spec = spec("the tensor", descriptor)?;
    let number =
        DATA_TYPES.iter().find(|entry| entry.1 == spec.dtype()).map_or(-1, |entry| entry.0);
    Ok((number, [narrowed(spec.shape())?, narrowed(spec.layout().strides())?]))
}

/// # Safety
/// The lists are null or have `rank` entries.
unsafe fn set_from_lists<T: Copy + TryInto<usize> + std::fmt::Debug>(
    descriptor: Option<&mut Descriptor>,
    dtype: i32,
    rank: i32,
    [lengths, strides]: [*const T; 2],
) -> Result<()> {
    // SAFETY: the caller's promise is passed on.
    let read = |name, start| unsafe { list(name, start, rank) };
    let strides = (!strides.is_null()).then(|| read("the list of strides", strides)).transpose()?;
    set(descriptor, dtype, layout(read("the list of lengths", lengths)?, strides)?)
}

#[unsafe(no_mangle)]
extern "C" fn miopenCreateTensorDescriptor(descriptor: Out<'_, Box<Descriptor>>) -> Status {
    call(|| give("the place for the descriptor", descriptor, Descriptor(None)))
}

#[unsafe(no_mangle)]
extern "C" fn miopenDestroyTensorDescriptor(descriptor: Option<Box<Descriptor>>) -> Status {
    destroy(descriptor)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn miopenSetTensorDescriptor(
    descriptor: Option<&mut Descriptor>,
    dtype: i32,
    rank: i32,
    lengths: *const i32,
    strides: *const i32,
) -> Status {
    // SAFETY: the caller gives an entry for each axis.
    call(|| unsafe { set_from_lists(descriptor, dtype, rank, [lengths, strides]) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn miopenSetTensorDescriptorV2(
    descriptor: Option<&mut Descriptor>,
    dtype: i32,
    rank: i32,
    lengths: *const usize,
    strides: *const usize,
) -> Status {
    // SAFETY: the caller gives an entry for each axis.
    call(|| unsafe { set_from_lists(descriptor, dtype, rank, [lengths, strides]) })
}

#[unsafe(no_mangle)]
extern "C" fn miopenSet4dTensorDescriptor(
    descriptor: Option<&mut Descriptor>,
    dtype: i32,
    n: i32,
    c: i32,
    h: i32,
    w: i32,
) -> Status {
    call(|| set(descriptor, dtype, layout(&[n, c, h, w], None)?))
}

#[unsafe(no_mangle)]
extern "C" fn miopenSet4dTensorDescriptorEx(
    descriptor: Option<&mut Descriptor>,
    dtype: i32,
    n: i32,
    c: i32,
    h: i32,
    w: i32,
    n_stride: i32,
    c_stride: i32,
    h_stride: i32,
    w_stride: i32,
) -> Status {
    call(|| {
        set(
            descriptor,
            dtype,
            layout(&[n, c, h, w], Some(&[n_stride, c_stride, h_stride, w_stride]))?,
        )
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn miopenSetNdTensorDescriptorWithLayout(
    descriptor: Option<&mut Descriptor>,
    dtype: i32,
    order: i32,
    lengths: *const i32,
    rank: i32,
) -> Status {
    call(|| {
        // SAFETY: the caller gives an entry for each axis.
        let shape = counts("lengths", unsafe { list("the list of lengths", lengths, rank) }?, 1)?;
        let slowest_first: &[usize] = match (order, rank) {
            (0, 4) => &[0, 1, 2, 3],
            (1, 4) => &[0, 2, 3, 1],
            (2, 4) => &[1, 2, 3, 0],
            (7, 5) => &[0, 1, 2, 3, 4],
            (8, 5) => &[0, 2, 3, 4, 1],
            _ => return Err(invalid!("the layout {order} is not supported with {rank} axes")),
        };
        set(descriptor, dtype, Layout::in_order(&shape, slowest_first)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn miopenGetTensorDescriptorSize(
    descriptor: Option<&Descriptor>,
    rank: Out<'_, i32>,
) -> Status {
    call(|| {
        put("the place for the rank", rank, spec("the tensor", descriptor)?.shape().len() as i32)
    })
}

#[unsafe(no_mangle)]
extern "C" fn miopenGetTensorNumBytes(
    descriptor: Option<&Descriptor>,
    bytes: Out<'_, usize>,
) -> Status {
    call(|| {
        let spec = spec("the tensor", descriptor)?;
        put("the place for the size", bytes, spec.layout().span().len() * spec.dtype().size())
    })
}

/// Any of the places may be null.
#[unsafe(no_mangle)]
unsafe extern "C" fn miopenGetTensorDescriptor(
    descriptor: Option<&Descriptor>,
    dtype: Out<'_, i32>,
    lengths: *mut i32,
    strides: *mut i32,
) -> Status {
    call(|| {
        let (number, lists) = described(descriptor)?;
        dtype.map(|to| to.write(number));
        let mut wanted = [lengths, strides].into_iter().zip(lists).filter(|(to, _)| !to.is_null());
        // SAFETY: the caller gives room for each axis.
        wanted.try_for_each(|(to, list)| unsafe { put_all("a list", to, &list) })
    })
}

#[unsafe(no_mangle)]
extern "C" fn miopenGet4dTensorDescriptor(
    descriptor: Option<&Descriptor>,
    dtype: Out<'_, i32>,
    n: Out<'_, i32>,
    c: Out<'_, i32>,
    h: Out<'_, i32>,
    w: Out<'_, i32>,
    n_stride: Out<'_, i32>,
    c_stride: Out<'_, i32>,
    h_stride: Out<'_, i32>,
    w_stride: Out<'_, i32>,
) -> Status {
    call(|| {
        let (number, lists) = described(descriptor)?;
        put_each([n, c, h, w, n_stride, c_stride, h_stride, w_stride], &lists.concat())?;
        put("the place for the type", dtype, number)
    })
}
