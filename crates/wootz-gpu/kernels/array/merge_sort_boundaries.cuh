// Finds the segments at the boundaries between tiles.
#include "merge_sort.cuh"
#include "wootz/search.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_merge_sort_boundaries, ANY_BLOCKS) {
    i64 tile = i64(blockIdx.x) * THREADS + threadIdx.x, place = tile * TILE;
    if (tile > params.tiles) return;
    i64 next = partition_point<i64>(0, params.begins.len, [&](i64 index) { return segment(params, index).end <= place; });
    bool crosses = next < params.begins.len && segment(params, next).begin < place;
    boundary(params, tile) = {next, crosses ? segment(params, next) : Span{}};
}

}  // namespace wootz
