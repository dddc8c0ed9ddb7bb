// Attention by mma.sync, after Dao's FlashAttention-2.
// If it SPLITS, a block takes only some of its tile's steps, and leaves parts for join.cuh.
#include "mma.cuh"
#if SPLITS
#include "parts.cuh"
#endif
#include "softmax.cuh"

namespace wootz {

struct Shared {
    Sheet<OWN, WIDTH> queries;
    Sheet<STEP, WIDTH> keys[STAGES];
    Sheet<STEP, VALUE_WIDTH> values[STAGES];
};
static_assert(sizeof(Shared) <= SHARED_BYTES, "the host left room for the stages");

WOOTZ_ARRAY_KERNEL(wootz_attention_mma, ANY_BLOCKS) {
    Shared& shared = shared_memory<Shared>();
#if SPLITS
    u32 splits = params.splits, split = blockIdx.x % splits;
    Tile tile(params, blockIdx.x / splits);
    tile.start = split * params.split_keys;
    tile.steps = most(least(tile.steps - tile.start / STEP, params.split_keys / STEP), 0);
#else
    Tile tile(params, blockIdx.x);
#endif
    Head head = {params, tile.batch, tile.head};
    int line = warp::index() / 4 * 64;
    TensorCores cores;
    Sums<VALUE_WIDTH> results = {};
    Softmax softmax;

    start_filling(shared.queries, params.q, tile.batch, tile.head, tile.first, params.queries, params.width);
    auto fill = [&](Index step, int stage) {
        start_filling(shared.keys[stage], params.k, tile.batch, head.of_keys(), tile.start + step * STEP, params.keys, params.width);
        start_filling(shared.values[stage], params.v, tile.batch, head.of_keys(), tile.start + step * STEP, params.keys, params.value_width);
    };
    stream(tile.steps, fill, [&](Index step, int stage) {
        Sums<STEP> scores;
        cores.start_products(scores, shared.queries, line, shared.keys[stage]);
        softmax.weigh(scores, head, tile.first + line, tile.start + step * STEP);
        softmax.rescale(results);
        cores.start_adding(results, rounded(scores), shared.values[stage]);
    });
#if SPLITS
    f32 totals[2] = {sum_of_lanes<4>(softmax.totals[0]), sum_of_lanes<4>(softmax.totals[1])};
    WOOTZ_UNROLL for (int i = 0; i < VALUE_WIDTH / 2; ++i) {
        Index query = tile.first + line + row_of(half_of(i));
        Part part = {softmax.peaks[half_of(i)] * (1 / UNIT), totals[half_of(i)], results[i]};
        if (query < params.queries && column_of(i) < params.value_width) Part::stored(params, head.row(query), split, column_of(i)) = part;
    }
#else
    softmax.write(results, head, tile.first + line);
#endif
}

}  // namespace wootz
