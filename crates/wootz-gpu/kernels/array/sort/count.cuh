// Counts every pass's digits in each long span, in one read of the keys.
#include "tiles.cuh"
#include "wootz/atomics.cuh"

namespace wootz {

constexpr int RADIX = 256, ITEMS = 16, MOST_PASSES = sizeof(Key) == 1 ? 2 : sizeof(Key);

// Lanes that use different copies never meet in a bank.
struct Shared { u32 counters[MOST_PASSES * RADIX][COPIES]; };

template <bool FULL, class Keys> WOOTZ_FN void count_keys(const Params& params, Shared& shared, Keys from, int count) {
    Key keys[ITEMS];
    WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
        if (FULL || i * THREADS + threadIdx.x < count) keys[i] = from[i * THREADS + threadIdx.x];
    }
    Rank<Key> ranks[ITEMS];
    WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) ranks[i] = (ordered(params, keys[i]) & Rank<Key>(params.mask)) >> int(params.first_bit);
    WOOTZ_UNROLL for (int pass = 0; pass < MOST_PASSES; ++pass) {
        if (pass >= params.passes) break;
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
            u32 digit = ranks[i] >> 8 * pass & (RADIX - 1);
            if (FULL || i * THREADS + threadIdx.x < count) atomic::add(&shared.counters[pass * RADIX + digit][threadIdx.x % COPIES], 1);
        }
    }
}

WOOTZ_ARRAY_KERNEL(wootz_sort_count, ANY_BLOCKS) {
    Shared& shared = shared_memory<Shared>();
    u64 tiles = tile_count(params);
    u32 first = tiles * blockIdx.x / gridDim.x, end = tiles * (blockIdx.x + 1) / gridDim.x;
    if (first == end) return;
    for (int i = threadIdx.x; i < params.passes * RADIX * COPIES; i += THREADS) (&shared.counters[0][0])[i] = 0;
    while (first < end) {
        // This block's tiles of one span.
        Tile tile = tile_at(params, first);
        i64 start = tile.number * params.tile_size, len = clamped(tile.span.len - start, 0, (end - first) * params.tile_size);
        first += len == 0 ? 1 : (len + params.tile_size - 1) / params.tile_size;
        auto keys = tile.span.of(params.keys).from(start);
        __syncthreads();
        for (; len >= THREADS * ITEMS; len -= THREADS * ITEMS, keys = keys.from(THREADS * ITEMS)) count_keys<true>(params, shared, keys, 0);
        if (len > 0) count_keys<false>(params, shared, keys, len);
        __syncthreads();
        for (int bin = threadIdx.x; bin < params.passes * RADIX; bin += THREADS) {
            u32 total = 0;
            WOOTZ_UNROLL for (int copy = 0; copy < COPIES; ++copy) {
                u32& counter = shared.counters[bin][(copy + bin * COPIES / 32) % COPIES];
                total += counter, counter = 0;
            }
            if (total > 0) atomic::add(&params.histograms[tile.histogram * params.passes * RADIX + bin], total);
        }
    }
}

}  // namespace wootz
