//! `wootz_view` and `wootz_dtype`.

use wootz::{DType, Layout, Result, Spec, Stream, View, ViewMut};
use wootz_core::invalid;
use wootz_ffi::array;

use crate::stream::Streams;

const ON_HOST: u32 = 1;

/// In the header's order, from 1 on.
const DTYPES: [DType; 15] = {
    use DType::*;
    [Bool, U8, I8, U16, I16, U32, I32, U64, I64, F16, Bf16, F32, F64, C64, C128]
};

pub fn dtype(number: i32) -> Result<DType> {
    let known = DTYPES.get((number as usize).wrapping_sub(1));
    known.copied().ok_or_else(|| invalid!("{number} is no wootz_dtype"))
}

pub fn number_of(dtype: Option<DType>) -> i32 {
    DTYPES.iter().position(|&known| Some(known) == dtype).map_or(0, |at| at as i32 + 1)
}

/// Its methods trust that each pointer is null or is as the header says.
#[repr(C)]
pub struct RawView {
    data: *mut u8,
    dtype: i32,
    rank: usize,
    shape: *const usize,
    strides: *const isize,
    flags: u32,
}

impl RawView {
    /// It points into `spec`.
    pub fn new(spec: &Spec, data: *mut u8, is_on_host: bool) -> Self {
        let (shape, strides) = (spec.shape(), spec.layout().strides().as_ptr());
        let (dtype, flags) = (number_of(Some(spec.dtype())), if is_on_host { ON_HOST } else { 0 });
        Self { data, dtype, rank: shape.len(), shape: shape.as_ptr(), strides, flags }
    }

    pub unsafe fn spec(&self) -> Result<Spec> {
        if self.flags & !ON_HOST != 0 {
            return Err(invalid!("a view has the unknown flags {:#x}", self.flags & !ON_HOST));
        }
        if self.rank > wootz_core::MAX_RANK {
            return Err(invalid!(
                "a view has at most {} axes, not {}",
                wootz_core::MAX_RANK,
                self.rank
            ));
        }
        // SAFETY: each list has an entry for each axis.
        let layout = unsafe {
            let shape = array("a view's shape", self.shape, self.rank)?;
            match self.strides.is_null() {
                true => Layout::row_major(shape),
                false => Layout::new(shape, array("a view's strides", self.strides, self.rank)?),
            }
        };
        Ok(Spec::strided(dtype(self.dtype)?, layout?))
    }

    pub fn home<'a>(&self, streams: &'a Streams) -> &'a Stream {
        if self.flags & ON_HOST == 0 { &streams.own } else { &streams.host }
    }

    pub unsafe fn read<'a>(&self, home: &'a Stream) -> Result<View<'a>> {
        // SAFETY: the elements are where the view says.
        unsafe { View::from_raw(home, self.data, self.spec()?) }
    }

    pub unsafe fn write<'a>(&self, home: &'a Stream) -> Result<ViewMut<'a>> {
        // SAFETY: the elements are where the view says.
        unsafe { ViewMut::from_raw(home, self.data, self.spec()?) }
    }
}

/// # Safety
/// `views` is null, or so many views as the header describes them.
pub unsafe fn inputs(
    streams: &Streams,
    count: usize,
    views: *const RawView,
) -> Result<Vec<View<'_>>> {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        array("the list of inputs", views, count)?
            .iter()
            .map(|one| one.read(one.home(streams)))
            .collect()
    }
}

/// # Safety
/// As for [`inputs`].
pub unsafe fn outputs(
    streams: &Streams,
    count: usize,
    views: *const RawView,
) -> Result<Vec<ViewMut<'_>>> {
    // SAFETY: the caller's promise is passed on.
    unsafe {
        array("the list of outputs", views, count)?
            .iter()
            .map(|one| one.write(one.home(streams)))
            .collect()
    }
}
