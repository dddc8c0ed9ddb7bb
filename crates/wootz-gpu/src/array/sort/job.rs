//! A sort in the natural order, as its kernels see it.

use std::ops::Range;

use wootz_core::DType;

use crate::array::call::Call;
use crate::array::place::Array;

/// What moves with the keys.
#[derive(Clone)]
pub(in crate::array) enum Payload {
    None,
    /// From the first to the second.
    Values([Array; 2]),
    /// Positions, which are written to this.
    Indices(Array),
}

/// An output of rows may be shorter than its input if a network can sort that, and takes the first.
#[derive(Clone)]
pub(in crate::array) struct Job {
    /// Integers are unsigned, so that they share kernels.
    pub keys: Array,
    pub sorted_keys: Option<Array>,
    pub payload: Payload,
    pub segments: Option<[Array; 2]>,
    /// The bits of a rank that are flipped to make the order an ascending one.
    pub flip: u64,
    /// The bits of a rank that count.
    pub bits: Range<u32>,
}

/// The unsigned integer of this many bytes.
pub(in crate::array) fn unsigned(bytes: usize) -> DType {
    [DType::U8, DType::U16, DType::U32, DType::U64][bytes.ilog2() as usize]
}

/// The narrower of `u32` and `u64` that holds numbers up to `most`.
pub(in crate::array) fn counter_for(most: usize) -> DType {
    if u32::try_from(most).is_ok() { DType::U32 } else { DType::U64 }
}

impl Job {
    /// By whole keys, with nothing carried along.
    pub fn new(keys: Array, sorted_keys: Option<Array>, descending: bool) -> Self {
        let (given, bits) = (keys.dtype, 8 * keys.dtype.size() as u32);
        let dtype = if given.is_float() { given } else { unsigned(given.size()) };
        let sign = u64::from(given.is_signed_integer()) << (bits - 1);
        Self {
            keys: Array { dtype, ..keys },
            sorted_keys: sorted_keys.map(|sorted| Array { dtype, ..sorted }),
            payload: Payload::None,
            segments: None,
            flip: if descending { !sign } else { sign },
            bits: 0..bits,
        }
    }

    pub fn key_bytes(&self) -> usize {
        self.keys.dtype.size()
    }

    /// The output of the payload, if there is one.
    pub fn sorted_payload(&self) -> Option<&Array> {
        match &self.payload {
            Payload::None => None,
            Payload::Values([_, sorted]) | Payload::Indices(sorted) => Some(sorted),
        }
    }

    /// The rows or the segments.
    pub fn span_count(&self) -> usize {
        self.segments.as_ref().map_or(self.keys.row_count(), |[begins, _]| begins.len)
    }

    /// The items in all rows.
    pub fn item_count(&self) -> usize {
        self.keys.row_count() * self.keys.len
    }

    /// Whether equal ranks can be told apart only by a float's hidden bits.
    pub fn is_bare(&self) -> bool {
        matches!(self.payload, Payload::None) && self.bits.len() == 8 * self.key_bytes()
    }

    /// The same job on other arrays.
    pub fn map(&self, mut change: impl FnMut(&Array) -> Array) -> Self {
        let (keys, sorted_keys) = (change(&self.keys), self.sorted_keys.as_ref().map(&mut change));
        let payload = match &self.payload {
            Payload::None => Payload::None,
            Payload::Values(values) => Payload::Values(values.each_ref().map(change)),
            Payload::Indices(indices) => Payload::Indices(change(indices)),
        };
        Self { keys, sorted_keys, payload, ..self.clone() }
    }

    /// Adds what span.cuh needs.
    pub fn spans(&self, call: Call) -> Call {
        let mask = (1_u128 << self.bits.end) - (1 << self.bits.start);
        let call = (call.alias("Key", self.keys.item_type()))
            .flag("SEGMENTED", self.segments.is_some())
            .number("len", self.keys.len)
            .number("spans", self.span_count())
            .number("flip", self.flip as usize)
            .number("mask", mask as usize);
        match &self.segments {
            Some([begins, ends]) => call.items("begins", begins).items("ends", ends),
            None => call,
        }
    }
}
