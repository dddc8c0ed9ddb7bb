// A sorting network over the ITEMS entries of each of a power of two of neighbouring threads.
#pragma once
#include "wootz/warp.cuh"

namespace wootz {

template <class Entry> WOOTZ_FN Entry either(bool first, Entry a, Entry b) { return first ? a : b; }

// Swaps the two if they are out of order.
template <class Entry> WOOTZ_FN void order_pair(Entry& low, Entry& high) {
    Entry a = low, b = high;
    low = either(b < a, b, a), high = either(b < a, a, b);
}

template <class Entry> WOOTZ_FN void keep_one(Entry& mine, Entry theirs, bool greater) {
    if constexpr (is_same<Entry, u32>) mine = greater ? op::max(mine, theirs) : op::min(mine, theirs);
    else mine = either((theirs < mine) != greater, theirs, mine);
}

// Batcher's odd-even merges, which take a fifth fewer steps than bitonic ones.
template <int RUN = 1, int GAP = RUN, class Entry> WOOTZ_FN void sort_in_thread(Entry (&entries)[ITEMS]) {
    if constexpr (RUN < ITEMS) {
        WOOTZ_UNROLL for (int i = GAP % RUN; i + GAP < ITEMS; ++i) {
            if ((i - GAP % RUN) / GAP % 2 == 0 && i / (2 * RUN) == (i + GAP) / (2 * RUN)) order_pair(entries[i], entries[i + GAP]);
        }
        if constexpr (GAP > 1) sort_in_thread<RUN, GAP / 2>(entries);
        else sort_in_thread<2 * RUN>(entries);
    }
}

template <int GAP = ITEMS / 2, class Entry> WOOTZ_FN void merge_in_thread(Entry (&entries)[ITEMS]) {
    if constexpr (GAP > 0) {
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
            if ((i & GAP) == 0) order_pair(entries[i], entries[i + GAP]);
        }
        merge_in_thread<GAP / 2>(entries);
    }
}

// Orders each entry against one of the thread whose number differs in `bits`: that at the same
// place, or if MIRRORED at the opposite one.
template <bool MIRRORED, class Entry> WOOTZ_FN void order_threads(Entry (&entries)[ITEMS], int bits, bool greater, Entry* shared) {
    if (bits < WARP_SIZE) {
        WOOTZ_UNROLL for (int i = 0; i < ITEMS / 2; ++i) {
            int j = ITEMS - 1 - i;
            Entry front = warp::shuffle_xor(entries[i], bits), back = warp::shuffle_xor(entries[j], bits);
            keep_one(entries[i], MIRRORED ? back : front, greater);
            keep_one(entries[j], MIRRORED ? front : back, greater);
        }
    } else {
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) shared[i * THREADS + threadIdx.x] = entries[i];
        __syncthreads();
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) keep_one(entries[i], shared[(MIRRORED ? ITEMS - 1 - i : i) * THREADS + (threadIdx.x ^ bits)], greater);
        __syncthreads();
    }
}

// The loops stay loops, so that one short kernel serves every size. `shared` has room for a block's entries.
template <class Entry> WOOTZ_FN void sort_network(Entry (&entries)[ITEMS], int threads, Entry* shared) {
    sort_in_thread(entries);
    WOOTZ_NO_UNROLL for (int half = 1; half < threads; half *= 2) {
        order_threads<true>(entries, 2 * half - 1, threadIdx.x & half, shared);
        WOOTZ_NO_UNROLL for (int bit = half / 2; bit > 0; bit /= 2) order_threads<false>(entries, bit, threadIdx.x & bit, shared);
        merge_in_thread(entries);
    }
}

}  // namespace wootz
