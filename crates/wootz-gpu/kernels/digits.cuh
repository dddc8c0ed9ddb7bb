// The parts of a walk from an index to offsets. The host defines Index (i32 or i64) and INPUTS first.
#pragma once

constexpr int OUTPUT = INPUTS;

// One offset, or one stride, for each input and then the output. In elements.
struct Offsets {
    Index of[INPUTS + 1];

    WOOTZ_FN Offsets operator+(const Offsets& other) const {
        Offsets sum;
        WOOTZ_UNROLL for (int i = 0; i <= OUTPUT; ++i) sum.of[i] = of[i] + other.of[i];
        return sum;
    }

    WOOTZ_FN void advance(const Offsets& strides, Index count) {
        WOOTZ_UNROLL for (int i = 0; i <= OUTPUT; ++i) of[i] += count * strides.of[i];
    }
};

WOOTZ_FN i32 high_product(i32 a, i32 b) { return __umulhi(a, b); }
WOOTZ_FN i64 high_product(i64 a, i64 b) { return __umul64hi(a, b); }

// One mode of an axis.
struct Digit {
    Index extent, multiplier, shift;
    Offsets strides;

    // n / extent for n >= 0, by Granlund and Montgomery's multiply and shift.
    WOOTZ_FN Index quotient(Index n) const {
        if constexpr (sizeof(Index) == 4) return (u32(high_product(n, multiplier)) + u32(n)) >> shift;
        else return (u64(high_product(n, multiplier)) + u64(n)) >> shift;
    }
};

// How the elements of a pack lie in an operand.
enum class Access {
    Packed,     // side by side, and aligned as the pack is
    Broadcast,  // all the same element
    Strided,    // anywhere
    Turned,     // in the map engine's shared tile
};
