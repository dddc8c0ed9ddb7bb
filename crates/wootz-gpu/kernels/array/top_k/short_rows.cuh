// The few best keys of each short row, in order.
#include "pick.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_top_k_short_rows, ANY_BLOCKS) {
    constexpr int WARPS = THREADS / WARP_SIZE;
    for (i64 row = i64(blockIdx.x) * WARPS + warp::index(); row < params.spans; row += i64(gridDim.x) * WARPS) {
        pick<ITEMS>(params, span_at(params, row));
    }
}

}  // namespace wootz
