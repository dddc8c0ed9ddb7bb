// How array kernels reach their operands. call.rs writes each kernel's `Params` from these types.
#pragma once
#include "wootz/memory.cuh"
#include "wootz/operators.cuh"

namespace wootz {

// An item of several elements, aligned no better than they are.
template <class T, int N> struct Item {
    T items[N];
    WOOTZ_FN T& operator[](int i) { return items[i]; }
    WOOTZ_FN const T& operator[](int i) const { return items[i]; }
};

// An item as the user's C++ sees it.
template <class T> struct SeenAs { using Type = T; };
template <class T> using Seen = typename SeenAs<T>::Type;
template <> struct SeenAs<f16> { using Type = f32; };
template <> struct SeenAs<bf16> { using Type = f32; };
template <> struct SeenAs<boolean> { using Type = bool; };
template <class T, int N> struct SeenAs<Item<T, N>> { using Type = Item<Seen<T>, N>; };

template <class To, class From> WOOTZ_FN void convert_item(To& to, const From& from) { to = convert<To>(from); }
template <class To, class From, int N> WOOTZ_FN void convert_item(Item<To, N>& to, const Item<From, N>& from) {
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) to[i] = convert<To>(from[i]);
}

template <class T> WOOTZ_FN Seen<T> as_seen(const T& item) {
    Seen<T> seen;
    return convert_item(seen, item), seen;
}

template <class T> WOOTZ_FN T as_stored(const Seen<T>& seen) {
    T item;
    return convert_item(item, seen), item;
}

// One row. If it is PACKED, `step` is an item's size, and `first` is aligned to ALIGNMENT bytes.
template <class Type, bool IS_PACKED, int ALIGNED_TO> struct Sequence {
    using T = Type;
    static constexpr bool PACKED = IS_PACKED;
    static constexpr int ALIGNMENT = ALIGNED_TO;
    T* first;
    i64 step;

    template <class Index> WOOTZ_FN T& operator[](Index i) const {
        if constexpr (PACKED) return first[i];
        else return *reinterpret_cast<T*>(reinterpret_cast<u8*>(first) + i64(i) * step);
    }

    // The items from `i` on.
    WOOTZ_FN Sequence<T, PACKED, alignof(T)> from(i64 i) const { return {&(*this)[i], step}; }
};

// An operand. As a `Sequence` it is its first row. The rows' last mode counts fastest.
template <class T, bool PACKED, int ALIGNMENT, int ROW_MODES> struct Rows : Sequence<T, PACKED, ALIGNMENT> {
    static constexpr bool HAS_ROWS = ROW_MODES > 0;
    i64 len;
    struct { i64 extent, step; } modes[ROW_MODES + (ROW_MODES == 0)];

    WOOTZ_FN Sequence<T, PACKED, ALIGNMENT> row(u64 index) const {
        i64 offset = 0;
        WOOTZ_UNROLL for (int mode = ROW_MODES - 1; mode > 0; --mode) {
            u64 slower = index / u64(modes[mode].extent);
            offset += i64(index - slower * modes[mode].extent) * modes[mode].step;
            index = slower;
        }
        if constexpr (ROW_MODES > 0) offset += i64(index) * modes[0].step;
        return {reinterpret_cast<T*>(reinterpret_cast<u8*>(this->first) + offset), this->step};
    }
};

// A run's scalars, in whole words so that the next field of `Params` starts on one.
template <class T, int N> struct alignas(8) Scalars : Item<T, N> {};

#include "launch.cuh"

// Opens the body of an entry point, which sees `params`. `blocks` is as for WOOTZ_KERNEL.
#define WOOTZ_ARRAY_KERNEL(name, blocks)                         \
    WOOTZ_FN void name##_body(const Params& params);             \
    WOOTZ_KERNEL(THREADS, blocks) name(WOOTZ_PARAMETER Params params) { \
        follow_previous_launch();                                \
        name##_body(params);                                     \
    }                                                            \
    WOOTZ_FN void name##_body(const Params& params)

}  // namespace wootz
