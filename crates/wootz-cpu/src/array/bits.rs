//! One bit for each item of a strip: which are chosen, or which start a run.

use std::mem::MaybeUninit;
use std::ops::Range;

use wootz_core::DType;

use super::items::Items;
use crate::Isa;
use crate::simd::{inlined, vectorised, with_simd};
use crate::strip::{keep_rolled, with_word};

/// The most items in a strip.
pub(super) const MAX_STRIP: usize = 1024;

/// Bits past the strip's items are zero.
#[derive(Clone, Copy, Default)]
pub(super) struct Bits(pub [u64; MAX_STRIP / 64]);

/// Gives the bits of the items at these positions, which are a strip at most.
pub(super) type Marker<'a> = &'a (dyn Fn(Range<usize>) -> Bits + Sync);

impl Bits {
    /// Asks `test` once about each index below `count`, in a loop that the compiler vectorises.
    ///
    /// # Safety
    /// The processor has the instructions.
    #[inline(always)]
    pub unsafe fn from_test(isa: Isa, count: usize, test: impl Fn(usize) -> bool + Copy) -> Self {
        let mut bits = Self::default();
        let words = &mut bits.0[..count / 64];
        // SAFETY: the caller vouches for the processor.
        with_simd!(isa, S => unsafe {
            vectorised!(S, move for (index, word) in words.iter_mut().enumerate() {
                let (start, mut bytes) = (keep_rolled(64 * index), [0; 64]);
                for (lane, byte) in bytes.iter_mut().enumerate() {
                    *byte = u8::from(test(start + lane)).wrapping_neg();
                }
                *word = top_bits(&bytes);
            })
        });
        if !count.is_multiple_of(64) {
            let rest = count / 64 * 64..count;
            bits.0[count / 64] = rest.fold(0, |word, at| word | u64::from(test(at)) << (at % 64));
        }
        bits
    }

    /// Sets the bits at these ascending indices.
    #[inline]
    pub fn from_ascending(indices: impl Iterator<Item = usize>) -> Self {
        let (mut bits, mut place, mut word) = (Self::default(), 0, 0);
        for index in indices {
            // The word stays in a register, as reading it back would wait for each store.
            word =
                std::hint::select_unpredictable(index / 64 == place, word, 0) | 1 << (index % 64);
            place = index / 64;
            bits.0[place] = word;
        }
        bits
    }

    #[inline]
    pub fn zip(mut self, other: &Self, join: impl Fn(u64, u64) -> u64) -> Self {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word = join(*word, other));
        self
    }

    /// The bits below `count` that are not set.
    pub fn others(mut self, count: usize) -> Self {
        for (index, word) in self.0.iter_mut().enumerate() {
            let past = u64::MAX.unbounded_shl(count.saturating_sub(64 * index) as u32);
            *word = !(*word | past);
        }
        self
    }

    /// Each item's bit becomes that of the next; the last of `count` gets `after`.
    pub fn of_next(&self, count: usize, after: bool) -> Self {
        let word = |index: usize| self.0.get(index).copied().unwrap_or(0);
        let mut next = Self(std::array::from_fn(|index| word(index) >> 1 | word(index + 1) << 63));
        next.0[(count - 1) / 64] |= u64::from(after) << ((count - 1) % 64);
        next
    }

    #[inline]
    pub fn get(&self, index: usize) -> bool {
        self.0[index / 64] >> (index % 64) & 1 != 0
    }

    pub fn count(&self) -> usize {
        self.0.iter().map(|word| word.count_ones() as usize).sum()
    }

    #[inline]
    pub fn first(&self) -> Option<usize> {
        let place = self.0.iter().position(|&word| word != 0)?;
        Some(64 * place + self.0[place].trailing_zeros() as usize)
    }

    /// The last set bit that is not after `index`.
    #[inline]
    pub fn last_up_to(&self, index: usize) -> Option<usize> {
        let (mut place, mut word) =
            (index / 64, self.0[index / 64] & u64::MAX >> (63 - index % 64));
        while word == 0 {
            place = place.checked_sub(1)?;
            word = self.0[place];
        }
        Some(64 * place + word.ilog2() as usize)
    }

    #[inline(always)]
    pub fn for_each(&self, mut visit: impl FnMut(usize)) {
        for (place, mut word) in self.0.into_iter().enumerate() {
            while word != 0 {
                visit(64 * place + word.trailing_zeros() as usize);
                word &= word - 1;
            }
        }
    }
}

/// One bit of each byte, which is all ones or all zeros.
#[inline(always)]
fn top_bits(bytes: &[u8; 64]) -> u64 {
    let mut word = 0;
    #[cfg(target_arch = "x86_64")]
    for (index, part) in bytes.as_chunks::<16>().0.iter().enumerate() {
        use std::arch::x86_64::{_mm_loadu_si128, _mm_movemask_epi8};
        // SAFETY: the part has 16 bytes, and every x86-64 has the instructions.
        let bits = unsafe { _mm_movemask_epi8(_mm_loadu_si128(part.as_ptr().cast())) };
        word |= u64::from(bits as u16) << (16 * index);
    }
    #[cfg(not(target_arch = "x86_64"))]
    for (index, &part) in bytes.as_chunks::<8>().0.iter().enumerate() {
        let own_bits = u64::from_le_bytes(part) & 0x8040_2010_0804_0201;
        word |= own_bits.wrapping_mul(0x0101_0101_0101_0101) >> 56 << (8 * index);
    }
    word
}

/// The starts of runs among `range`, given the bits for a range that does not hold position 0.
#[inline]
pub(super) fn heads_of(range: Range<usize>, later: impl Fn(Range<usize>) -> Bits) -> Bits {
    let is_first = range.start == 0;
    let mut bits = later(range.start.max(1)..range.end);
    if is_first {
        bits.0.iter_mut().fold(1, |carry, word| std::mem::replace(word, *word << 1 | carry) >> 63);
    }
    bits
}

/// Compares real numbers of any type by their bits, so that there is one loop for each width.
#[derive(Clone, Copy)]
pub(super) struct Equality {
    isa: Isa,
    size: usize,
    /// The bits that are all clear in a zero.
    magnitude: u64,
    /// All magnitudes above this are the same: NaN, or true.
    greatest: u64,
}

/// Evaluates `$body` with `$word` standing for the unsigned integer of `$size` bytes.
macro_rules! with_unsigned {
    ($size:expr, $word:ident => $body:expr) => {
        with_word!($size, $word => $body; 1 => u8, 2 => u16, 4 => u32, _ => u64)
    };
}

macro_rules! differ {
    ($a:expr, $b:expr, $magnitude:expr, $greatest:expr) => {{
        let (a, b) = ($a & $magnitude, $b & $magnitude);
        ($a != $b) & (a | b != 0) & (a.min(b) <= $greatest)
    }};
}

#[allow(clippy::unnecessary_cast)]
impl Equality {
    /// `isa` is one that the processor has.
    pub fn new(isa: Isa, dtype: DType) -> Self {
        let all = u64::MAX >> (64 - 8 * dtype.size());
        let greatest = match dtype {
            DType::Bool => 0,
            DType::F16 => half::f16::INFINITY.to_bits().into(),
            DType::Bf16 => half::bf16::INFINITY.to_bits().into(),
            DType::F32 => f32::INFINITY.to_bits().into(),
            DType::F64 => f64::INFINITY.to_bits(),
            _ => all,
        };
        Self { isa, size: dtype.size(), magnitude: all >> u8::from(dtype.is_float()), greatest }
    }

    pub fn differ(&self, a: u64, b: u64) -> bool {
        differ!(a, b, self.magnitude, self.greatest)
    }

    /// Which flags are not zero.
    ///
    /// # Safety
    /// They are readable, of this type, and a strip at most.
    pub unsafe fn nonzero(&self, flags: Items) -> Bits {
        let mut buffer = MaybeUninit::<[u64; MAX_STRIP]>::uninit();
        // SAFETY: the caller vouches for the flags, which fit the buffer.
        unsafe {
            let from = flags.packed(buffer.as_mut_ptr().cast());
            with_unsigned!(self.size, Word => {
                let (from, magnitude) = (from.cast::<Word>(), self.magnitude as Word);
                let test = inlined!(move |at| *from.add(at) & magnitude != 0);
                Bits::from_test(self.isa, flags.len, test)
            })
        }
    }

    /// The first of these packed keys that is the same as `wanted`.
    ///
    /// # Safety
    /// They are readable, of this type, which is an accumulator, and a strip at most.
    pub unsafe fn find(&self, keys: *const u8, count: usize, wanted: u64) -> Option<usize> {
        with_word!(self.size, Word => {
            let (keys, wanted) = (keys.cast::<Word>(), wanted as Word);
            let (magnitude, greatest) = (self.magnitude as Word, self.greatest as Word);
            // SAFETY: the caller vouches for the keys.
            unsafe {
                let test = inlined!(move |at| !differ!(*keys.add(at), wanted, magnitude, greatest));
                Bits::from_test(self.isa, count, test).first()
            }
        }; 4 => u32, _ => u64)
    }

    /// Which keys in `range` are the first of a run.
    ///
    /// # Safety
    /// The keys are readable and of this type, and the range is 1 to a strip of them.
    pub unsafe fn heads(&self, keys: Items, range: Range<usize>) -> Bits {
        // SAFETY: the caller vouches for the keys, which fit the buffer with the one before.
        heads_of(range, |later| unsafe {
            let mut buffer = MaybeUninit::<[u64; MAX_STRIP + 1]>::uninit();
            let from = keys.slice(later.start - 1..later.end).packed(buffer.as_mut_ptr().cast());
            with_unsigned!(self.size, Word => {
                let from = from.cast::<Word>();
                let (magnitude, greatest) = (self.magnitude as Word, self.greatest as Word);
                let test =
                    inlined!(move |at| differ!(*from.add(at), *from.add(at + 1), magnitude, greatest));
                Bits::from_test(self.isa, later.len(), test)
            })
        })
    }
}
