// A scan across the tiles of a launch, in one pass and with a fixed association.
//
// Tiles are the leaves of a tree in which a node has a warp's width of children. A node's total is
// published by the last tile below it. What goes before a tile is the fold of the earlier siblings
// of each of its ancestors, and each level is read by a warp of its own. So no tile waits for a
// chain longer than the tree is high, and floats are summed pairwise, the same way every time.
#pragma once
#include "tiles.cuh"
#include "wootz/block_scan.cuh"

namespace wootz {

// `Join` is associative, and `Join::neutral()` changes nothing on either side.
template <class Join> struct TileScan {
    using T = decltype(Join::neutral());
    static constexpr int LEVEL_BITS = WARP_SIZE == 32 ? 5 : 6;
    // Parts are latest first. After a launch of totals, each is a warp's width of tiles.
    struct Shared {
        block::ScanStorage<T, THREADS> threads;
        T parts[MAX_PARTS];
    };

    // Within the tile.
    T before_thread, total;

    WOOTZ_FN TileScan(const Params& params, const Tile& tile, const T& mine) {
        auto scanned = block::exclusive_scan(static_shared<Shared>().threads, mine, Join::neutral(), Join{});
        before_thread = scanned.value, total = scanned.total;
        if (threadIdx.x == 0 && (params.link == LOOK_BACK || params.link == TOTALS)) nodes(params)[tile.number].write(total);
    }

    // The fold of the earlier tiles. This is also a barrier.
    static WOOTZ_FN T before_tile(const Params& params, const Tile& tile) {
        T* parts = static_shared<Shared>().parts;
        int count = 0;
        if (params.link == LOOK_BACK) count = (32 - __clz(tile.number) + LEVEL_BITS - 1) / LEVEL_BITS;
        if (params.link == AFTER_TOTALS) count = tile.number / WARP_SIZE + 1;
        WOOTZ_NO_UNROLL for (int part = warp::index(); part < count; part += THREADS / WARP_SIZE) {
            Published<T>* level = nodes(params);
            u32 node = tile.number, width = gridDim.x;
            bool is_last_below_parent = false;
            if (params.link == LOOK_BACK) {
                WOOTZ_NO_UNROLL for (int i = 0; i < part; ++i) level += width, width /= WARP_SIZE, node /= WARP_SIZE;
                is_last_below_parent = (tile.number + u64(1)) % (u64(WARP_SIZE) << part * LEVEL_BITS) == 0;
            } else if (part > 0) {
                node = (node / WARP_SIZE - part) * WARP_SIZE + WARP_SIZE - 1;
            }
            int lane = warp::lane(), place = node % WARP_SIZE;
            bool is_whole = params.link == AFTER_TOTALS && part > 0;
            T sibling = Join::neutral();
            if (lane < place || is_last_below_parent || is_whole) sibling = level[node - place + lane].await();
            T folded = warp::inclusive_scan(sibling, Join{});
            if (is_last_below_parent && lane == place) level[width + node / WARP_SIZE].write(folded);
            if (place == 0) parts[part] = Join::neutral();
            else if (lane == place - !is_whole) parts[part] = folded;
        }
        __syncthreads();
        T before = Join::neutral();
        WOOTZ_NO_UNROLL for (int part = 0; part < count; ++part) before = Join{}(parts[part], before);
        return before;
    }

private:
    static WOOTZ_FN Published<T>* nodes(const Params& params) { return reinterpret_cast<Published<T>*>(params.published); }
};

}  // namespace wootz
