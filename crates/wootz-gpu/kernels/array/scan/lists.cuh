// Writes some of a tile's items side by side. Their positions are listed in shared memory first, so
// that neighbouring threads write neighbouring results.
#pragma once
#include "tiles.cuh"

namespace wootz {

struct List {
    u16 positions[TILE];

    // Lists the items of this thread's that are marked, from `place` on.
    WOOTZ_FN void add(Mask marks, int place) {
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
            if (has_bit(marks, i)) positions[place++] = Tile::mine() + i;
        }
    }

    WOOTZ_FN int operator[](int place) const { return positions[place]; }
};

// Of a `source` that reads global memory, whose loads a compiler would not move above the stores.
constexpr int GATHERED_AT_ONCE = 8;

// Sets `to[first + i] = source(i)` for each i below `count`, as far as `to` reaches.
template <int AT_ONCE = 1, class Operand, class Source> WOOTZ_FN void write_range(const Operand& to, i64 first, int count, Source source) {
    int end = int(clamped(to.len - first, i64(0), i64(count)));
    // A warp starts on a line of memory, where the operand does.
    int i = int(threadIdx.x) - int(first & (WARP_SIZE - 1));
    if (i < (first < 0 ? -int(first) : 0)) i += THREADS;
    auto range = to.from(first);
    _Pragma("unroll (AT_ONCE == 1 ? 4 : 1)") for (; i < end; i += AT_ONCE * THREADS) {
        typename Operand::T items[AT_ONCE];
        WOOTZ_UNROLL for (int j = 0; j < AT_ONCE; ++j) {
            if (j == 0 || i + j * THREADS < end) items[j] = source(i + j * THREADS);
        }
        WOOTZ_UNROLL for (int j = 0; j < AT_ONCE; ++j) {
            if (j == 0 || i + j * THREADS < end) range.from(i)[j * THREADS] = items[j];
        }
    }
}

template <class T> constexpr int width_of = 1;
template <class T, int N> constexpr int width_of<Item<T, N>> = N;

// The same, where `source` gives a reference. Threads share the elements of an item of any size.
template <int AT_ONCE = 1, class Operand, class Source> WOOTZ_FN void copy_range(const Operand& to, i64 first, int count, Source source) {
    constexpr i64 WIDTH = width_of<typename Operand::T>;
    if constexpr (WIDTH == 1) {
        write_range<AT_ONCE>(to, first, count, source);
    } else {
        i64 end = clamped(to.len - first, i64(0), i64(count)) * WIDTH;
        for (i64 i = threadIdx.x; i < end; i += THREADS) to[first + i / WIDTH][i % WIDTH] = source(int(i / WIDTH))[i % WIDTH];
    }
}

}  // namespace wootz
