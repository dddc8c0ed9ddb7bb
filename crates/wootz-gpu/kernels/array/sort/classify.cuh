// Puts each segment on the list for its length: one for each size of network, one for segments that a
// block sorts whole, and one with an entry for each tile of the longest.
#include "tiles.cuh"
#include "wootz/atomics.cuh"
#include "wootz/warp.cuh"

namespace wootz {

struct Shared { u32 counts[LISTS]; u64 firsts[LISTS]; };

WOOTZ_FN int list_for(i64 len) {
    return len <= 1 << LOG_SMALLEST ? 0 : len > 1 << (LOG_SMALLEST + WHOLE_LIST - 1) ? WHOLE_LIST : 32 - __clz(int(len) - 1) - LOG_SMALLEST;
}

// Overlapping segments may not fit. Their entries then stay empty.
WOOTZ_FN void list_tiles(const Params& params, Span span) {
    i64 tiles = (span.len + params.tile_size - 1) / params.tile_size;
    i64 first = atomic::add(&params.counts[TILE_COUNT], tiles), histogram = atomic::add(&params.counts[HISTOGRAM_COUNT], 1);
    if (first + tiles > params.tile_capacity || histogram >= params.histogram_capacity) return;
    for (i64 tile = 0; tile < tiles; ++tile) reinterpret_cast<Tile*>(params.tiles)[first + tile] = {span, u32(tile), u32(histogram)};
}

WOOTZ_ARRAY_KERNEL(wootz_sort_classify, ANY_BLOCKS) {
    Shared& shared = static_shared<Shared>();
    if (threadIdx.x < LISTS) shared.counts[threadIdx.x] = 0;
    __syncthreads();
    i64 first = i64(blockIdx.x) * (THREADS * ITEMS) + threadIdx.x;
    Span spans[ITEMS];
    WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) spans[i] = first + i * THREADS < params.spans ? span_at(params, first + i * THREADS) : Span{};
    int lists[ITEMS];
    u32 places[ITEMS];
    WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
        if (spans[i].len > params.longest_whole) list_tiles(params, spans[i]);
        lists[i] = spans[i].len == 0 || spans[i].len > params.longest_whole ? -1 : list_for(spans[i].len);
        // Neighbours are often alike, and would queue up at one counter.
        if (warp::all(lists[i] == warp::shuffle(lists[i], 0) && lists[i] >= 0)) {
            places[i] = warp::shuffle(warp::lane() == 0 ? atomic::add(&shared.counts[lists[i]], WARP_SIZE) : 0, 0) + warp::lane();
        } else if (lists[i] >= 0) {
            places[i] = atomic::add(&shared.counts[lists[i]], 1);
        }
    }
    __syncthreads();
    if (threadIdx.x < LISTS && shared.counts[threadIdx.x] > 0) {
        shared.firsts[threadIdx.x] = params.list_starts[threadIdx.x] + atomic::add(&params.counts[threadIdx.x], shared.counts[threadIdx.x]);
    }
    __syncthreads();
    WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
        if (lists[i] < 0) continue;
        i64 place = shared.firsts[lists[i]] + places[i];
        if (place < params.list_starts[lists[i] + 1]) params.lists[place] = first + i * THREADS;
    }
}

}  // namespace wootz
