// The best rank in each group of 32 keys: one level of the pyramid that descend.cuh walks down.
#include "array/sort/span.cuh"
#include "wootz/warp.cuh"

namespace wootz {

constexpr int GROUP = 32, LANES = GROUP / WIDTH, PACKS = 4;

WOOTZ_ARRAY_KERNEL(wootz_top_k_bests, ANY_BLOCKS) {
    u32 row = blockIdx.x / u32(params.row_blocks), chunk = blockIdx.x - row * u32(params.row_blocks);
    auto keys = params.keys.row(row);
    i64 first = ((i64(chunk) * (THREADS / WARP_SIZE) + warp::index()) * PACKS * WARP_SIZE + warp::lane()) * WIDTH;
    Pack<Key, WIDTH> packs[PACKS];
    if (first + (PACKS - 1) * WARP_SIZE * WIDTH + WIDTH <= params.len) {
        WOOTZ_UNROLL for (int i = 0; i < PACKS; ++i) packs[i] = load_pack<WIDTH>(&keys[first + i * WARP_SIZE * WIDTH]);
    } else {
        // The last key stands in for those past it.
        WOOTZ_UNROLL for (int i = 0; i < PACKS * WIDTH; ++i) {
            packs[i / WIDTH][i % WIDTH] = keys[op::min(first + i / WIDTH * WARP_SIZE * WIDTH + i % WIDTH, params.len - 1)];
        }
    }
    // Each lane of a group keeps another pack's result, so that one store takes them all.
    int kept = warp::lane() % LANES;
    Rank<Key> result = 0;
    WOOTZ_UNROLL for (int i = 0; i < PACKS; ++i) {
        Rank<Key> best = ordered(params, packs[i][0]);
        WOOTZ_UNROLL for (int j = 1; j < WIDTH; ++j) best = op::min(best, ordered(params, packs[i][j]));
        WOOTZ_UNROLL for (int bit = 1; bit < LANES; bit *= 2) best = op::min(best, warp::shuffle_xor(best, bit));
        if (i == kept) result = best;
    }
    i64 group = (first + kept * WARP_SIZE * WIDTH) / GROUP;
    if (kept < PACKS && group * GROUP < params.len) params.bests.row(row)[group] = result;
}

}  // namespace wootz
