//! One row's edges as the problem states them, and the bin of a single sample.

use wootz_core::array::even_edge;
use wootz_core::{DType, Element};

use crate::Isa;
use crate::array::items::Items;
use crate::strip::{Convert, converter};

/// Reads single items of any real type as one arithmetic's.
#[derive(Clone, Copy)]
pub(super) struct Reader {
    as_float: Convert,
    as_integer: Option<Convert>,
}

impl Reader {
    pub fn new(isa: Isa, dtype: DType) -> Self {
        let as_integer = dtype.is_integral().then(|| converter(isa, dtype, DType::I64));
        Self { as_float: converter(isa, dtype, DType::F64), as_integer }
    }

    /// # Safety
    /// The item is readable, and of the reader's type.
    unsafe fn read<T: Element>(convert: Convert, items: Items, index: usize) -> T {
        let mut value = T::default();
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if items.dtype == T::DTYPE {
                return items.at(index).cast::<T>().read();
            }
            convert(items.at(index), (&raw mut value).cast(), 1);
        }
        value
    }

    /// Safety is as for [`Self::read`].
    unsafe fn integer(convert: Convert, items: Items, index: usize) -> i128 {
        // SAFETY: the caller's promise is passed on.
        let bits: i64 = unsafe { Self::read(convert, items, index) };
        if items.dtype == DType::U64 { bits.cast_unsigned().into() } else { bits.into() }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Stated {
    Even { low: f64, high: f64, dtype: DType },
    Given(Items, Reader),
}

/// The safety of each method is that given edges are readable.
#[derive(Clone, Copy)]
pub(super) struct Edges {
    pub stated: Stated,
    pub bins: usize,
    pub closed: bool,
}

impl Edges {
    #[inline]
    pub unsafe fn get(&self, index: usize) -> f64 {
        match self.stated {
            Stated::Even { low, high, dtype } => even_edge(low, high, self.bins, index, dtype),
            // SAFETY: the caller vouches for the edges.
            Stated::Given(edges, reader) => unsafe { Reader::read(reader.as_float, edges, index) },
        }
    }

    /// Whether samples of `dtype` would fall into other bins if they were compared as `f64`.
    pub unsafe fn need_integers(&self, dtype: DType) -> bool {
        const EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
        let are_integers =
            matches!(self.stated, Stated::Given(edges, _) if edges.dtype.is_integral());
        // SAFETY: the caller's promise is passed on.
        let is_large = |index| unsafe { self.get(index) }.abs() >= EXACT;
        are_integers
            && matches!(dtype, DType::I64 | DType::U64)
            && (is_large(0) || is_large(self.bins))
    }

    /// The bin of one of the `samples`, which are readable and of the reader's type.
    pub unsafe fn bin_of(&self, samples: Items, reader: Reader, index: usize) -> Option<usize> {
        // SAFETY: the caller's promise is passed on.
        unsafe {
            if let Stated::Given(edges, Reader { as_integer: Some(of_edge), .. }) = self.stated
                && let Some(of_sample) = reader.as_integer
            {
                let sample = Reader::integer(of_sample, samples, index);
                return self.bisect(sample, |at| Reader::integer(of_edge, edges, at));
            }
            self.bisect(Reader::read::<f64>(reader.as_float, samples, index), |at| self.get(at))
        }
    }

    fn bisect<T: PartialOrd>(&self, sample: T, edge: impl Fn(usize) -> T) -> Option<usize> {
        let last = edge(self.bins);
        let is_inside = sample >= edge(0) && (sample < last || (self.closed && sample == last));
        is_inside.then(|| {
            let (mut bin, mut candidates) = (0, self.bins);
            while candidates > 1 {
                let middle = bin + candidates / 2;
                bin = std::hint::select_unpredictable(sample >= edge(middle), middle, bin);
                candidates -= candidates / 2;
            }
            bin
        })
    }
}
