// The segments that reach into a tile. Whatever the offsets are, every visit lies in the tile, and
// the tiles together look at each segment about once.
#pragma once
#include "tiles.cuh"

namespace wootz {

struct TileSegments {
    i64 bounds[2];

    // Two warps search, each with all its lanes. A barrier must follow.
    template <class Ends> WOOTZ_FN void find(const Ends& ends, i64 count, const Tile& tile) {
        for (int bound = warp::index(); bound < 2; bound += THREADS / WARP_SIZE) {
            // The first segment that ends after the tile's first item, or its last.
            i64 position = i64(tile.first) + bound * (tile.count - 1), low = 0, high = count;
            while (low < high) {
                i64 step = (high - low + WARP_SIZE - 1) / WARP_SIZE, probe = low + (warp::lane() + 1) * step - 1;
                low += step * warp::count(warp::ballot(probe < high && i64(ends[probe]) <= position));
                high = op::min(high, low + step - 1);
            }
            if (warp::lane() == 0) bounds[bound] = op::min(low + bound, count);
        }
    }

    // Shares `visit(segment, begin, end)` among the block, for each that has items in the tile.
    template <class Begins, class Ends, class Visit> WOOTZ_FN void for_each(const Begins& begins, const Ends& ends, const Tile& tile, Visit visit) const {
        constexpr int AT_ONCE = 4;
        i64 first = tile.first, last = bounds[1] - 1;
        for (i64 segment = bounds[0] + threadIdx.x; segment <= last; segment += AT_ONCE * THREADS) {
            i64 begin[AT_ONCE], end[AT_ONCE];
            WOOTZ_UNROLL for (int i = 0; i < AT_ONCE; ++i) {
                i64 clipped = op::min(segment + i * THREADS, last);
                begin[i] = i64(begins[clipped]), end[i] = i64(ends[clipped]);
            }
            WOOTZ_UNROLL for (int i = 0; i < AT_ONCE; ++i) {
                bool has_items = op::max(begin[i], first) < op::min(end[i], first + tile.count);
                if (segment + i * THREADS <= last && has_items) visit(segment + i * THREADS, begin[i], end[i]);
            }
            // Leaps over empty segments, of which one tile may hold millions.
            if (end[0] != end[AT_ONCE - 1]) continue;
            for (i64 leap = AT_ONCE * THREADS; segment + 2 * leap <= last && i64(ends[segment + 2 * leap]) == end[0]; leap *= 2) segment += leap;
        }
    }
};

}  // namespace wootz
