// What sorting and top-k work on, one at a time: a row, or if SEGMENTED a segment.
#pragma once
#include "wootz/rank.cuh"

namespace wootz {

WOOTZ_FN i64 clamped(i64 value, i64 low, i64 high) { return value < low ? low : value > high ? high : value; }

struct Span {
    // Of the row or the segment.
    i64 index;
    i64 begin, len;

    // Adds in bytes, or the compiler would add `begin` to each index again.
    template <class Array> WOOTZ_FN auto of(const Array& array) const {
        using T = typename Array::T;
        i64 offset = SEGMENTED ? begin * (Array::PACKED ? i64(sizeof(T)) : array.step) : 0;
        return Sequence<T, Array::PACKED, alignof(T)>{reinterpret_cast<T*>(reinterpret_cast<u8*>(array.row(index).first) + offset), array.step};
    }
};

// It lies inside the sequence, whatever the offsets say.
template <class P> WOOTZ_FN Span span_at(const P& params, i64 index) {
    if constexpr (SEGMENTED) {
        i64 begin = clamped(params.begins[index], 0, params.len);
        return {index, begin, clamped(params.ends[index], begin, params.len) - begin};
    } else {
        return {index, 0, params.len};
    }
}

// A key's rank, changed so that the order asked for is the ascending one. Integers come as unsigned
// ones, and `flip` has a signed type's top bit.
template <class P> WOOTZ_FN Rank<Key> ordered(const P& params, Key key) { return rank_of(key) ^ Rank<Key>(params.flip); }

}  // namespace wootz
