// Attention's gradient on Hopper.
#include "gradients.cuh"
#include "hopper.cuh"

namespace wootz {

template <bool OF_KEYS, int LINES> WOOTZ_FN void start_filling(Side<LINES>& side, const Params& params, u32 batch, u32 head, u32 line, PhaseBarrier& full) {
    full.arrive_expecting(sizeof(side));
    start_filling(side.factors, OF_KEYS ? params.k_map : params.q_map, line, layer_of(OF_KEYS ? params.k_layers : params.q_layers, batch, head), full);
    start_filling(side.values, OF_KEYS ? params.v_map : params.dy_map, line, layer_of(OF_KEYS ? params.v_layers : params.dy_layers, batch, head), full);
}

struct Shared {
    Side<OWN> own;
    Side<STEP> others[STAGES];
    StepOrigins origins[STAGES];
    Guard<> of_own;
    Guard<OWNS_KEYS ? WARP_SIZE : 1> of_others[STAGES];
};
static_assert(sizeof(Shared) <= SHARED_BYTES, "the host left room for the stages");

// Calls `work(head, line)` with the head of queries and the other side's first line.
template <class Work> WOOTZ_FN void for_each_step(const Params& params, const Tile& tile, Work work) {
    Index heads = OWNS_KEYS ? params.group : 1, head = tile.head * heads, step = 0;
    WOOTZ_NO_UNROLL for (Index left = heads * tile.steps; left > 0; --left) {
        work(Head{params, tile.batch, head}, tile.start + step * STEP);
        if (++step == tile.steps) step = 0, ++head;
    }
}

WOOTZ_FN void load_tiles(const Params& params, Shared& shared) {
    Ring ring;
    u32 parity = 0;
    for_each_tile(params, [&](const Tile& tile) {
        bool is_first = true;
        for_each_step(params, tile, [&](const Head& head, Index line) {
            auto& guard = shared.of_others[ring.stage];
            guard.empty.await(ring.parity ^ 1);
            shared.origins[ring.stage].fill(head, line, warp::lane(), WARP_SIZE);
            warp::sync();
            if (warp::lane() == 0) {
                start_filling<!OWNS_KEYS>(shared.others[ring.stage], params, tile.batch, OWNS_KEYS ? head.index : head.of_keys(), line, guard.full);
                if (is_first) {
                    shared.of_own.empty.await(parity ^ 1);
                    start_filling<OWNS_KEYS>(shared.own, params, tile.batch, tile.head, tile.first, shared.of_own.full);
                }
            } else if (OWNS_KEYS) {
                guard.full.arrive();
            }
            is_first = false;
            ring.advance();
        });
        parity ^= 1;
    });
}

WOOTZ_FN void differentiate(const Params& params, Shared& shared, int group) {
    TensorCores cores;
    Ring ring;
    u32 parity = 0;
    for_each_tile(params, [&](const Tile& tile) {
        Gradients gradients(params, tile, group);
        shared.of_own.full.await(parity);
        for_each_step(params, tile, [&](const Head& head, Index line) {
            shared.of_others[ring.stage].full.await(ring.parity);
            gradients.add(cores, shared.own, shared.others[ring.stage], shared.origins[ring.stage], head, line, [&](Sums<STEP>& weights) {
                // This has long ended, but its loop keeps the assembler from moving the next wait above the exponentials.
                pin_all(weights);
                shared.of_own.full.await(parity);
            });
            shared.of_others[ring.stage].release();
            ring.advance();
        });
        shared.of_own.release();
        parity ^= 1;
        gradients.write(params, tile);
    });
}

WOOTZ_ARRAY_KERNEL(wootz_attention_gradient_hopper, 1) {
    Shared& shared = shared_memory<Shared>();
    if (threadIdx.x == 0) shared.of_own.start();
    if (threadIdx.x < STAGES) shared.of_others[threadIdx.x].start();
    divide_roles([&] { load_tiles(params, shared); }, [&](int group) { differentiate(params, shared, group); });
}

}  // namespace wootz
