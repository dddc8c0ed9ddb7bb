// Counts a tile's items, which are the numbers of bins. A number that is no bin's is dropped.
#pragma once
#include "atomics.cuh"
#include "tile.cuh"

namespace wootz::tile {

// `counts` is in shared memory, and every thread may read it afterwards.
template <int THREADS, int BINS, class T, int N> WOOTZ_FN void add_to_histogram(u32 (&counts)[BINS], const T (&items)[N]) {
    WOOTZ_UNROLL for (T bin : items) {
        if (u64(bin) < BINS) atomic::add(&counts[bin], 1);
    }
    sync<THREADS>();
}

// The same, from zero.
template <int THREADS, int BINS, class T, int N> WOOTZ_FN void histogram(u32 (&counts)[BINS], const T (&items)[N]) {
    for (int bin = member<THREADS>(); bin < BINS; bin += THREADS) counts[bin] = 0;
    sync<THREADS>();
    add_to_histogram<THREADS>(counts, items);
}

}  // namespace wootz::tile
