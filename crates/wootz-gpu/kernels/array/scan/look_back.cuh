// A scan across the tiles of a launch, in one pass and with a fixed association.
//
// Tiles are the leaves of a tree in which a node has a warp's width of children. What goes before a
// tile is the fold of the earlier siblings of each of its ancestors, and each level is read by a warp
// of its own. So no tile waits for a chain longer than the tree is high, and floats are summed
// pairwise, the same way every time.
//
// A parent's total takes two more trips to L2 than its children's. So the latest few groups of tiles
// are read leaf by leaf, and only older ones through the tree.
#pragma once
#include "tiles.cuh"
#include "wootz/block_scan.cuh"

namespace wootz {

// `Join` is associative, and `Join::neutral()` changes nothing on either side.
template <class Join> struct TileScan {
    using T = decltype(Join::neutral());
    static constexpr int LEVEL_BITS = WARP_SIZE == 32 ? 5 : 6, WARPS = THREADS / WARP_SIZE;
    // This leaves two warps for the tree.
    static constexpr int RECENT_GROUPS = WARPS > 4 ? WARPS - 2 : 3;
    // A part is what one warp folds at a time. The latest is first.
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
        bool looks_back = params.link == LOOK_BACK;
        int groups = tile.number / WARP_SIZE + 1, recent = looks_back ? op::min(groups, RECENT_GROUPS) : groups;
        // The tree gives what lies before this tile's group.
        u32 oldest = tile.number - (recent - 1) * WARP_SIZE;
        int count = params.link == ALONE ? 0 : recent + (31 - __clz(oldest | 1)) / LEVEL_BITS;
        WOOTZ_NO_UNROLL for (int part = warp::index(); part < count; part += WARPS) {
            int height = op::max(part + 1 - recent, 0), lane = warp::lane();
            u32 leaf = height > 0 ? oldest : tile.number - part * WARP_SIZE, node = leaf >> height * LEVEL_BITS, width = gridDim.x;
            Published<T>* level = nodes(params);
            WOOTZ_NO_UNROLL for (int i = 0; i < height; ++i) level += width, width /= WARP_SIZE;
            bool is_whole = height == 0 && part > 0;
            bool closes_parent = looks_back && !is_whole && ((leaf + u64(1)) & ((u64(WARP_SIZE) << height * LEVEL_BITS) - 1)) == 0;
            int earlier = is_whole ? WARP_SIZE : node % WARP_SIZE;
            T sibling = Join::neutral();
            if (lane < earlier || closes_parent) sibling = level[node / WARP_SIZE * WARP_SIZE + lane].await();
            T folded = warp::inclusive_scan(sibling, Join{});
            if (closes_parent && lane == WARP_SIZE - 1) level[width + node / WARP_SIZE].write(folded);
            if (lane == op::max(earlier - 1, 0)) parts[part] = folded;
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
