//! Between keys and their *ranks*: unsigned numbers that ascend in the wanted order.

use std::ops::{BitAnd, BitOr, BitXor, Range};

use wootz_core::DType;

use super::lanes::Word;
use super::partition::Bounds;
use crate::Isa;
use crate::array::items::Items;
use crate::hardware::LINE;
use crate::simd::{Simd, Vector, vectorised, with_simd};

/// How the keys of one type and order are ranked.
#[derive(Clone, Copy)]
pub(super) struct Coding {
    /// The bytes in a key.
    pub size: usize,
    /// The bits that are inverted last, for the sign and for a descending order.
    flip: u64,
    /// The bits that are compared.
    mask: u64,
    /// The bits of infinity, or 0 for an integer.
    infinity: u64,
    /// The NaN that all others are ranked as.
    nan: u64,
}

/// What is learnt of some keys while they are ranked.
#[derive(Clone, Copy)]
pub(super) struct Survey {
    pub bounds: Bounds,
    /// Whether each key can be told from its rank. -0 cannot, nor can most NaNs.
    pub is_reversible: bool,
}

impl Survey {
    /// Of no keys.
    pub const EMPTY: Self = Self { bounds: [u64::MAX, 0], is_reversible: true };

    /// What holds of both sets of keys together.
    pub fn and(self, other: Self) -> Self {
        Self {
            bounds: [self.bounds[0].min(other.bounds[0]), self.bounds[1].max(other.bounds[1])],
            is_reversible: self.is_reversible & other.is_reversible,
        }
    }
}

/// A key as the unsigned integer of its size.
trait Bits:
    Copy + Ord + Into<u64> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    /// Every bit but the sign.
    const MAGNITUDE: Self;
    fn cut(number: u64) -> Self;
    /// Inverts the magnitude of a negative number, which makes floats ascend as integers do.
    fn fold(self) -> Self;
}

macro_rules! bits {
    ($($unsigned:ty: $signed:ty),*) => {$(
        impl Bits for $unsigned {
            const MAGNITUDE: Self = Self::MAX >> 1;

            #[inline(always)]
            fn cut(number: u64) -> Self {
                number as Self
            }

            #[inline(always)]
            fn fold(self) -> Self {
                self ^ ((self as $signed >> (Self::BITS - 1)) as Self & Self::MAGNITUDE)
            }
        }
    )*};
}
bits!(u8: i8, u16: i16, u32: i32, u64: i64);

/// Evaluates `$body` with `$bits` standing for the type of a key of `$coding`, and the constant
/// `$is_float` for its kind.
macro_rules! with_bits {
    ($coding:expr, $bits:ident, $is_float:ident => $body:expr) => {
        with_bits!(@ $coding, $bits, $is_float, $body;
            (1, _) u8 false, (2, false) u16 false, (2, true) u16 true, (4, false) u32 false,
            (4, true) u32 true, (_, false) u64 false, (_, true) u64 true)
    };
    (@ $coding:expr, $bits:ident, $is_float:ident, $body:expr; $($case:tt $type:tt $kind:tt),*) => {
        match ($coding.size, $coding.infinity != 0) {$(
            $case => {
                type $bits = $type;
                const $is_float: bool = $kind;
                $body
            }
        )*}
    };
}

impl Coding {
    /// The order is `Order::Natural`'s with these fields.
    pub fn new(dtype: DType, descending: bool, bits: Option<&Range<u32>>) -> Self {
        let below = |bit: u32| ((1_u128 << bit) - 1) as u64;
        let all = below(8 * dtype.size() as u32);
        let mask = bits.map_or(all, |bits| below(bits.end) ^ below(bits.start));
        let infinity = match dtype {
            DType::F16 => half::f16::INFINITY.to_bits().into(),
            DType::Bf16 => half::bf16::INFINITY.to_bits().into(),
            DType::F32 => f32::INFINITY.to_bits().into(),
            DType::F64 => f64::INFINITY.to_bits(),
            _ => 0,
        };
        let sign = if dtype.is_float() || dtype.is_signed_integer() { all ^ all >> 1 } else { 0 };
        // Where only the order shows, the usual quiet NaN is the one that stays reversible.
        let nan = if mask == all { infinity | infinity >> 1 } else { all >> 1 };
        let flip = if descending { sign ^ all } else { sign };
        Self { size: dtype.size(), flip, mask, infinity, nan }
    }

    /// The bounds of every rank.
    pub fn bounds(self) -> Bounds {
        [0, self.mask]
    }

    /// The key that stands for all that are equal to this one.
    #[inline(always)]
    fn canonical<B: Bits, const IS_FLOAT: bool>(self, key: B) -> B {
        if !IS_FLOAT {
            return key;
        }
        let magnitude = key & B::MAGNITUDE;
        let key = if magnitude == B::cut(0) { magnitude } else { key };
        if magnitude > B::cut(self.infinity) { B::cut(self.nan) } else { key }
    }

    #[inline(always)]
    fn rank_of<B: Bits, const IS_FLOAT: bool>(self, canonical: B) -> B {
        let ordered = if IS_FLOAT { canonical.fold() } else { canonical };
        (ordered ^ B::cut(self.flip)) & B::cut(self.mask)
    }

    /// The rank of one key.
    ///
    /// # Safety
    /// The key is readable.
    #[inline(always)]
    pub unsafe fn rank(self, key: *const u8) -> u64 {
        with_bits!(self, B, IS_FLOAT => {
            // SAFETY: the caller's promise is passed on.
            let key = unsafe { key.cast::<B>().read() };
            Into::<u64>::into(self.rank_of::<B, IS_FLOAT>(self.canonical::<B, IS_FLOAT>(key)))
        })
    }

    /// Ranks `len` packed keys.
    ///
    /// # Safety
    /// The processor has `isa`. The keys are readable and no wider than `W`, and the ranks are
    /// writable and do not overlap them.
    pub unsafe fn encode<W: Word>(
        self,
        isa: Isa,
        keys: *const u8,
        ranks: *mut W,
        len: usize,
    ) -> Survey {
        with_bits!(self, B, IS_FLOAT => if const { size_of::<B>() <= size_of::<W>() } {
            // SAFETY: the caller's promise is passed on.
            with_simd!(isa, S => unsafe {
                vectorised!(S, move self.encode_as::<B, IS_FLOAT, W>(keys.cast(), ranks, len))
            })
        } else {
            unreachable!("a rank is as wide as its key")
        })
    }

    #[inline(always)]
    unsafe fn encode_as<B: Bits, const IS_FLOAT: bool, W: Word>(
        self,
        keys: *const B,
        ranks: *mut W,
        len: usize,
    ) -> Survey {
        let (mut low, mut high, mut lost) = (B::cut(u64::MAX), B::cut(0), B::cut(!self.mask));
        for at in 0..len {
            // SAFETY: the caller vouches for the keys.
            let key = unsafe { keys.add(at).read() };
            let canonical = self.canonical::<B, IS_FLOAT>(key);
            let rank = self.rank_of::<B, IS_FLOAT>(canonical);
            (low, high, lost) = (low.min(rank), high.max(rank), lost | (key ^ canonical));
            // SAFETY: the caller vouches for the ranks.
            unsafe { ranks.add(at).write(W::cut(rank.into())) };
        }
        Survey { bounds: [low.into(), high.into()], is_reversible: lost == B::cut(0) }
    }

    /// Undoes [`Self::encode`] where that is reversible. Safety is likewise.
    ///
    /// With `streams`, the whole cache lines of the keys are written past the caches.
    pub unsafe fn decode<W: Word>(self, isa: Isa, ranks: *const W, keys: Items, streams: bool) {
        with_bits!(self, B, IS_FLOAT => if const { size_of::<B>() <= size_of::<W>() } {
            // SAFETY: the caller's promise is passed on.
            with_simd!(isa, S => unsafe {
                vectorised!(S, move self.decode_as::<<S as Simd>::F32, B, IS_FLOAT, W>(ranks, keys, streams))
            })
        })
    }

    #[inline(always)]
    unsafe fn decode_as<V: Vector, B: Bits, const IS_FLOAT: bool, W: Word>(
        self,
        ranks: *const W,
        keys: Items,
        streams: bool,
    ) {
        let (to, in_line) = (keys.start.cast::<B>(), LINE / size_of::<B>());
        // SAFETY: the caller vouches for the ranks and the keys, and streamed lines are aligned.
        unsafe {
            let key = |at: usize| {
                let ordered = B::cut(ranks.add(at).read().into() ^ self.flip);
                if IS_FLOAT { ordered.fold() } else { ordered }
            };
            let head = if streams { to.align_offset(LINE).min(keys.len) } else { keys.len };
            (0..head).for_each(|at| to.add(at).write(key(at)));
            let mut start = head;
            while keys.len - start >= in_line {
                let mut line = [0_u64; LINE / size_of::<u64>()];
                let line = line.as_mut_ptr().cast::<B>();
                (0..in_line).for_each(|at| line.add(at).write(key(start + at)));
                for byte in (0..LINE).step_by(size_of::<V>()) {
                    V::load(line.byte_add(byte).cast()).stream(to.add(start).byte_add(byte).cast());
                }
                start += in_line;
            }
            (start..keys.len).take(in_line - 1).for_each(|at| to.add(at).write(key(at)));
        }
    }
}
