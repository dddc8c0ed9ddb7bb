// Attention on Hopper, after Shah and others' FlashAttention-3. While a warpgroup takes one step's
// exponentials, the tensor cores add its last step's values and serve the other warpgroups.
#include "hopper.cuh"
#include "softmax.cuh"

namespace wootz {

struct Shared {
    Sheet<OWN, WIDTH> queries;
    Sheet<STEP, WIDTH> keys[STAGES];
    Sheet<STEP, VALUE_WIDTH> values[STAGES];
    Guard<> of_queries, of_keys[STAGES], of_values[STAGES];
};
static_assert(sizeof(Shared) <= SHARED_BYTES, "the host left room for the stages");

template <class Lines> WOOTZ_FN void refill(Lines& sheet, Guard<>& guard, u32 parity, const TensorMap& map, u32 line, u32 layer) {
    guard.empty.await(parity ^ 1);
    guard.full.arrive_expecting(sizeof(sheet));
    start_filling(sheet, map, line, layer, guard.full);
}

WOOTZ_FN void load_tiles(const Params& params, Shared& shared) {
    if (warp::lane() != 0) return;
    Ring ring;
    u32 parity = 0;
    for_each_tile(params, [&](const Tile& tile) {
        Index head = Head{params, tile.batch, tile.head}.of_keys();
        WOOTZ_NO_UNROLL for (Index step = 0; step < tile.steps; ++step, ring.advance()) {
            refill(shared.keys[ring.stage], shared.of_keys[ring.stage], ring.parity, params.k_map, step * STEP, layer_of(params.k_layers, tile.batch, head));
            if (step == 0) refill(shared.queries, shared.of_queries, parity, params.q_map, tile.first, layer_of(params.q_layers, tile.batch, tile.head));
            refill(shared.values[ring.stage], shared.of_values[ring.stage], ring.parity, params.v_map, step * STEP, layer_of(params.v_layers, tile.batch, head));
        }
        parity ^= 1;
    });
}

WOOTZ_FN void attend(const Params& params, Shared& shared, int group) {
    TensorCores cores;
    Ring ring;
    u32 parity = 0;
    for_each_tile(params, [&](const Tile& tile) {
        Head head = {params, tile.batch, tile.head};
        Index first = tile.first + 64 * group;
        Sums<VALUE_WIDTH> results = {};
        Sums<STEP> scores;
        Softmax softmax;

        shared.of_keys[ring.stage].full.await(ring.parity);
        shared.of_queries.full.await(parity);
        cores.start_products(scores, shared.queries, 64 * group, shared.keys[ring.stage]);
        cores.await<0>(scores);
        shared.of_keys[ring.stage].release();
        if (tile.steps == 1) shared.of_queries.release();
        softmax.weigh(scores, head, first, 0);
        Rounded<STEP> weights = rounded(scores);
        shared.of_values[ring.stage].full.await(ring.parity);

        WOOTZ_NO_UNROLL for (Index step = 1; step < tile.steps; ++step) {
            Ring last = ring;
            ring.advance();
            shared.of_keys[ring.stage].full.await(ring.parity);
            cores.start_products(scores, shared.queries, 64 * group, shared.keys[ring.stage]);
            cores.start_adding(results, weights, shared.values[last.stage]);
            cores.await<1>(scores);
            shared.of_keys[ring.stage].release();
            if (step + 1 == tile.steps) shared.of_queries.release();
            softmax.weigh(scores, head, first, step * STEP);
            // This wait's loop also keeps the assembler from moving the next wait above the exponentials.
            pin_all(scores);
            shared.of_values[ring.stage].full.await(ring.parity);
            cores.await<0>(results, scores);
            shared.of_values[last.stage].release();
            weights = rounded(scores);
            softmax.rescale(results);
        }

        cores.start_adding(results, weights, shared.values[ring.stage]);
        cores.await<0>(results);
        shared.of_values[ring.stage].release();
        ring.advance();
        parity ^= 1;
        softmax.write(results, head, first);
    });
}

WOOTZ_ARRAY_KERNEL(wootz_attention_hopper, 1) {
    Shared& shared = shared_memory<Shared>();
    if (threadIdx.x == 0) shared.of_queries.start();
    if (threadIdx.x < STAGES) shared.of_keys[threadIdx.x].start(), shared.of_values[threadIdx.x].start();
    divide_roles([&] { load_tiles(params, shared); }, [&](int group) { attend(params, shared, group); });
}

}  // namespace wootz
