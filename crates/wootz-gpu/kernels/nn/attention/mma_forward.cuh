// Attention by mma.sync, after Dao's FlashAttention-2.
#include "mma.cuh"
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
    Tile tile(params, blockIdx.x);
    Head head = {params, tile.batch, tile.head};
    int line = warp::index() / 4 * 64;
    TensorCores cores;
    Sums<VALUE_WIDTH> results = {};
    Softmax softmax;

    start_filling(shared.queries, params.q, tile.batch, tile.head, tile.first, params.queries, params.width);
    auto fill = [&](Index step, int stage) {
        start_filling(shared.keys[stage], params.k, tile.batch, head.of_keys(), step * STEP, params.keys, params.width);
        start_filling(shared.values[stage], params.v, tile.batch, head.of_keys(), step * STEP, params.keys, params.value_width);
    };
    stream(tile.steps, fill, [&](Index step, int stage) {
        Sums<STEP> scores;
        cores.start_products(scores, shared.queries, line, shared.keys[stage]);
        softmax.weigh(scores, head, tile.first + line, step * STEP);
        softmax.rescale(results);
        cores.start_adding(results, rounded(scores), shared.values[stage]);
    });
    softmax.write(results, head, tile.first + line);
}

}  // namespace wootz
