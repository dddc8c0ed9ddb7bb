// Binary searches. Every search of a row takes the same steps, so a thread runs several side by side.
#include "order.cuh"

namespace wootz {

WOOTZ_FN bool goes_before(const Key& key, const Key& sought) { return AFTER_EQUAL ? !Less{}(sought, key) : Less{}(key, sought); }

// Raises each place by up to `choices - 1`, past those that `passes(place, i)` holds of.
template <class Place, class Passes> WOOTZ_FN void advance(Place (&places)[ITEMS], Place choices, Passes passes) {
    WOOTZ_NO_UNROLL for (; choices > 1; choices -= choices / 2) {
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) places[i] += passes(places[i] + choices / 2 - 1, i) ? choices / 2 : 0;
    }
}

#if PIVOTS > 0

// Every `gap`th key is in shared memory, where lanes that look in different places cost much less.
WOOTZ_ARRAY_KERNEL(wootz_search, ANY_BLOCKS) {
    // The first steps are a power of two apart, and would meet in one bank.
    auto pivot = [](u32 i) -> Key& { return static_shared<Key[PIVOTS + PIVOTS / 32]>()[i + i / 32]; };
    u32 row = blockIdx.x / u32(params.shares), share = blockIdx.x % u32(params.shares), pivots = params.pivots;
    auto keys = params.keys.row(row);
    auto sought = params.sought.row(row);
    auto indices = params.indices.row(row);
    Index gap = params.gap, last_start = params.keys.len - (gap - 1);
    for (u32 i = threadIdx.x; i < pivots; i += THREADS) pivot(i) = keys[(i + 1) * gap - 1];
    __syncthreads();
    for (i64 first = i64(share) * THREADS * ITEMS + threadIdx.x; first < params.sought.len; first += params.shares * THREADS * ITEMS) {
        Key mine[ITEMS];
        u32 passed[ITEMS] = {};
        Index places[ITEMS];
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) mine[i] = sought[op::min(first + i * THREADS, params.sought.len - 1)];
        advance(passed, pivots + 1, [&](u32 place, int i) { return goes_before(pivot(place), mine[i]); });
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) places[i] = op::min<Index>(passed[i] * gap, last_start);
        advance(places, gap, [&](Index place, int i) { return goes_before(keys[place], mine[i]); });
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
            if (first + i * THREADS < params.sought.len) indices[first + i * THREADS] = places[i];
        }
    }
}

#else

// Too few searches in a row to pay for pivots.
WOOTZ_ARRAY_KERNEL(wootz_search, ANY_BLOCKS) {
    u64 search = u64(blockIdx.x) * THREADS + threadIdx.x, row = search / params.sought.len, index = search % params.sought.len;
    if (row >= params.rows) return;
    auto keys = params.keys.row(row);
    Key sought = params.sought.row(row)[index];
    Index places[ITEMS] = {};
    advance(places, Index(params.keys.len + 1), [&](Index place, int) { return goes_before(keys[place], sought); });
    params.indices.row(row)[index] = places[0];
}

#endif

}  // namespace wootz
