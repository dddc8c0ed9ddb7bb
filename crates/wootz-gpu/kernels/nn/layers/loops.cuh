// How the layers reach their operands. src/nn/layers/loops.rs writes each kernel's `Params` from these types.
//
// The host defines these first: Index, Number, INPUTS (one less than the operands), WIDTH (the elements
// in a pack), and RAGGED (whether a pack may hang over the end of a row).
#pragma once
#include "digits.cuh"

// N modes counted as one index from 0 to `size`, fastest first.
template <int N> struct alignas(8) Loops {
    Index size;
    Digit digits[N];

    WOOTZ_FN Offsets locate(Index index) const {
        Offsets at = {};
        WOOTZ_UNROLL for (int i = 0; i < N - 1; ++i) {
            Index quotient = digits[i].quotient(index);
            at.advance(digits[i].strides, index - quotient * digits[i].extent);
            index = quotient;
        }
        return at.advance(digits[N - 1].strides, index), at;
    }
};

constexpr u32 WHOLE_PACK = (1u << WIDTH) - 1;

// Where a pack is in each operand, with a bit for each of its elements that exists.
struct Place {
    Offsets at;
    u32 live = WHOLE_PACK;

    WOOTZ_FN bool has(int i) const { return RAGGED ? live >> i & 1 : live != 0; }
};

template <class T> WOOTZ_FN Pack<T, WIDTH> repeated(T value) {
    Pack<T, WIDTH> pack;
    WOOTZ_UNROLL for (int i = 0; i < WIDTH; ++i) pack[i] = value;
    return pack;
}

using Values = Pack<Number, WIDTH>;

// If the values are all ALIKE, the function is worked out once.
template <bool ALIKE = false, class Function> WOOTZ_FN Values each_of(Values values, Function function) {
    WOOTZ_UNROLL for (int i = 0; i < WIDTH; ++i) values[i] = ALIKE && i > 0 ? values[0] : function(values[i]);
    return values;
}

#define WOOTZ_ON_VALUES(sign)                                              \
    WOOTZ_FN Values operator sign(Values a, const Values& b) {             \
        WOOTZ_UNROLL for (int i = 0; i < WIDTH; ++i) a[i] = a[i] sign b[i]; \
        return a;                                                          \
    }                                                                      \
    WOOTZ_FN Values operator sign(const Values& a, Number b) { return a sign repeated(b); }
WOOTZ_ON_VALUES(+) WOOTZ_ON_VALUES(-) WOOTZ_ON_VALUES(*)
#undef WOOTZ_ON_VALUES

template <bool ALIKE> WOOTZ_FN Values divided(const Values& values, Number divisor) {
    return each_of<ALIKE>(values, [&](Number x) { return x / divisor; });
}

// Straight from its word, a bf16 takes one instruction.
template <class To, class T, class Words> WOOTZ_FN Pack<To, WIDTH> unpacked(const Words& words) {
    if constexpr (is_same<T, bf16> && is_same<To, f32> && WIDTH > 1) {
        auto pairs = bit_cast<Pack<u32, WIDTH / 2>>(words);
        Pack<f32, WIDTH> values;
        WOOTZ_UNROLL for (int i = 0; i < WIDTH; ++i) values[i] = bit_cast<f32>(i % 2 ? pairs[i / 2] & 0xffff0000u : pairs[i / 2] << 16);
        return values;
    } else {
        return convert_pack<To>(bit_cast<Pack<T, WIDTH>>(words));
    }
}

// A negative SLOT marks one that the problem does not have. Elements that do not exist read as zero.
template <class Type, int SLOT, Access ACCESS> struct Operand {
    using T = Type;
    // A pack as it is kept in registers.
    using Words = typename WordsOf<sizeof(T) * WIDTH>::Type;
    static constexpr bool PRESENT = SLOT >= 0, PACKED = ACCESS == Access::Packed, BROADCAST = ACCESS == Access::Broadcast;
    T* first;
    i64 step;

    WOOTZ_FN Index offset(const Place& place, int i = 0) const {
        if constexpr (!PRESENT) return 0;
        else return place.at.of[SLOT] + i * (PACKED ? 1 : BROADCAST ? 0 : Index(step));
    }

    WOOTZ_FN Pack<T, WIDTH> elements(const Place& place) const {
        if constexpr (PACKED || !PRESENT) return bit_cast<Pack<T, WIDTH>>(words(place));
        else if constexpr (BROADCAST) return repeated(place.live ? first[offset(place)] : T{});
        else return one_by_one(place);
    }

    WOOTZ_FN Words words(const Place& place) const {
        if constexpr (!PRESENT) return Words{};
        else if constexpr (!PACKED) return bit_cast<Words>(elements(place));
        else if (place.live == WHOLE_PACK) return load_words<WIDTH>(first + offset(place));
        else return RAGGED && place.live ? bit_cast<Words>(one_by_one(place)) : Words{};
    }

    template <class To = Number> WOOTZ_FN Pack<To, WIDTH> read(const Place& place, Exactly<To> if_absent = To{}) const {
        if constexpr (!PRESENT) return repeated(if_absent);
        else if constexpr (PACKED) return unpacked<To, T>(words(place));
        else return convert_pack<To>(elements(place));
    }

    template <class From> WOOTZ_FN void write(const Place& place, const Pack<From, WIDTH>& values) const {
        if constexpr (PRESENT) {
            Pack<T, WIDTH> pack = convert_pack<T>(values);
            if (PACKED && place.live == WHOLE_PACK) {
                store_pack(first + offset(place), pack);
                // Else the compiler shares this store with the last of those below, and takes it apart.
                if (RAGGED) asm volatile("");
            } else if (RAGGED || !PACKED) {
                WOOTZ_UNROLL for (int i = 0; i < (BROADCAST ? 1 : WIDTH); ++i) {
                    if (place.has(i)) first[offset(place, i)] = pack[i];
                }
            }
        }
    }

private:
    WOOTZ_FN Pack<T, WIDTH> one_by_one(const Place& place) const {
        Pack<T, WIDTH> pack;
        WOOTZ_UNROLL for (int i = 0; i < WIDTH; ++i) pack[i] = place.has(i) ? first[offset(place, i)] : T{};
        return pack;
    }
};

WOOTZ_FN Index thread_in_grid() { return Index(blockIdx.x) * THREADS + Index(threadIdx.x); }
