// A warp holds a short span in registers, and takes out its best key k times.
#pragma once
#include "array/sort/span.cuh"
#include "masks.cuh"
#include "wootz/warp_scan.cuh"

namespace wootz {

// The span has at most HELD keys for each lane.
template <int HELD, class P> WOOTZ_FN void pick(const P& params, Span span) {
    using Wide = typename detail::UnsignedOf<sizeof(Key) == 8 ? 8 : 4>::Type;
    auto keys = span.of(params.keys);
    int len = span.len, count = op::min(params.k, span.len);
    Wide ranks[HELD];
    u32 left = 0;
    WOOTZ_UNROLL for (int i = 0; i < HELD; ++i) {
        int position = i * WARP_SIZE + warp::lane();
        ranks[i] = position < len ? ordered(params, keys[position]) : ~Wide(0);
        left |= u32(position < len) << i;
    }
    for (int first = 0; first < count; first += WARP_SIZE) {
        u32 kept = 0;
        WOOTZ_NO_UNROLL for (int place = 0; place < op::min(count - first, WARP_SIZE); ++place) {
            Wide best = ranks[0];
            WOOTZ_UNROLL for (int i = 1; i < HELD; ++i) best = op::min(best, ranks[i]);
            best = warp::reduce(best, op::Least{});
            u32 ties = 0;
            WOOTZ_UNROLL for (int i = 0; i < HELD; ++i) ties |= u32(ranks[i] == best) << i;
            // With no tie left, this wraps to a position past every other.
            u32 mine = u32(__ffs(ties & left) - 1) * WARP_SIZE + warp::lane();
            u32 position = warp::reduce(mine, op::Least{});
            u32 taken = u32(mine == position) << position / WARP_SIZE;
            left &= ~taken;
            WOOTZ_UNROLL for (int i = 0; i < HELD; ++i) ranks[i] = has_bit(taken, i) ? ~Wide(0) : ranks[i];
            if (place == warp::lane()) kept = position;
        }
        if (int place = first + warp::lane(); place < count) {
            params.best_keys.row(span.index)[place] = keys[kept], params.indices.row(span.index)[place] = span.begin + kept;
        }
    }
}

}  // namespace wootz
