// Attention's gradient on Hopper. A tile of queries sums their gradient over the keys or, if
// OWNS_KEYS, a tile of keys sums theirs and their values' over every query of their group of heads.
//
// Each side has two sheets: its factors of the scores (Q or K), and those of the weights' gradient
// (DY or V). With the sides exchanged, every product comes out transposed, as the next one needs it.
#include "hopper.cuh"

namespace wootz {

template <int LINES> struct Side {
    Sheet<LINES, WIDTH> factors;
    Sheet<LINES, VALUE_WIDTH> values;

    template <bool OF_KEYS> WOOTZ_FN void start_filling(const Params& params, u32 batch, u32 head, u32 line, PhaseBarrier& full) {
        full.arrive_expecting(sizeof(Side));
        factors.start_filling(OF_KEYS ? params.k_map : params.q_map, line, layer_of(OF_KEYS ? params.k_layers : params.q_layers, batch, head), full);
        values.start_filling(OF_KEYS ? params.v_map : params.dy_map, line, layer_of(OF_KEYS ? params.v_layers : params.dy_layers, batch, head), full);
    }
};

// What a query's scores and its weights' gradients are measured from.
struct alignas(8) Origins {
    f32 score, gradient;

    static WOOTZ_FN Origins of(const Head& head, Index query) {
        return {head.log_sum(query) * UNIT, query < head.params.queries ? head.params.means[head.row(query)] : 0};
    }
};

struct Shared {
    Side<OWN> own;
    Side<STEP> others[STAGES];
    Pack<Origins, 2> origins[STAGES][OWNS_KEYS ? STEP / 2 : 1];
    Guard of_own, of_others[STAGES];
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
            Guard& guard = shared.of_others[ring.stage];
            guard.empty.await(ring.parity ^ 1);
            if constexpr (OWNS_KEYS) {
                WOOTZ_NO_UNROLL for (int i = warp::lane(); i < STEP / 2; i += WARP_SIZE) {
                    shared.origins[ring.stage][i] = {{Origins::of(head, line + 2 * i), Origins::of(head, line + 2 * i + 1)}};
                }
            }
            warp::sync();
            if (warp::lane() == 0) {
                shared.others[ring.stage].start_filling<!OWNS_KEYS>(params, tile.batch, OWNS_KEYS ? head.index : head.of_keys(), line, guard.full);
                if (is_first) {
                    shared.of_own.empty.await(parity ^ 1);
                    shared.own.start_filling<OWNS_KEYS>(params, tile.batch, tile.head, tile.first, shared.of_own.full);
                }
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
        Index first = tile.first + 64 * group;
        Head own_head = {params, tile.batch, tile.head};
        f32 boost = own_head.boost();
        Sums<WIDTH> of_factors = {};
        Sums<VALUE_WIDTH> of_values = {};
        Origins rows[2];
        if constexpr (!OWNS_KEYS) rows[0] = Origins::of(own_head, first + row_of(0)), rows[1] = Origins::of(own_head, first + row_of(1));
        shared.of_own.full.await(parity);

        for_each_step(params, tile, [&](const Head& head, Index line) {
            auto origins = [&](int i) { return OWNS_KEYS ? shared.origins[ring.stage][i / 4 * 4 + warp::lane() % 4][i % 2] : rows[half_of(i)]; };
            Side<STEP>& other = shared.others[ring.stage];
            Sums<STEP> weights, gradients;
            u64 kept = DROPS ? kept_weights(head, first, line) : 0;
            shared.of_others[ring.stage].full.await(ring.parity);
            cores.start_products(weights, shared.own.factors, 64 * group, other.factors);
            cores.start_products(gradients, shared.own.values, 64 * group, other.values);
            cores.await<1>(weights);
            f32 factor = make_scores(weights, head, first, line);
            WOOTZ_UNROLL for (int i = 0; i < STEP / 2; ++i) weights[i] = power(weights[i] * factor - origins(i).score);
            // This has long ended, but its loop keeps the assembler from moving the next wait above the exponentials.
            pin_all(weights);
            shared.of_own.full.await(parity);
            cores.await<0>(gradients);
            WOOTZ_UNROLL for (int i = 0; i < STEP / 2; ++i) {
                bool is_kept = !DROPS || kept >> i & 1;
                gradients[i] = weights[i] * ((is_kept ? gradients[i] * boost : 0) - origins(i).gradient);
                if (!is_kept) weights[i] = 0;
                head.write_bias_gradient(first + row_of(half_of(i)), line + column_of(i), gradients[i]);
            }
            Rounded<STEP> rounded_gradients = rounded(gradients), rounded_weights = rounded(weights);
            cores.start_adding(of_factors, rounded_gradients, other.factors);
            if constexpr (OWNS_KEYS) {
                cores.start_adding(of_values, rounded_weights, other.values);
                cores.await<0>(of_factors, of_values);
            } else {
                cores.await<0>(of_factors);
            }
            shared.of_others[ring.stage].release();
            ring.advance();
        });

        shared.of_own.release();
        parity ^= 1;
        WOOTZ_UNROLL for (int half = 0; half < 2; ++half) {
            Index line = first + row_of(half);
            if (line >= (OWNS_KEYS ? params.keys : params.queries)) continue;
            if constexpr (OWNS_KEYS) {
                write_row(params.dk, params.dk.line(tile.batch, tile.head, line), params.width, of_factors, half, params.scale[0]);
                write_row(params.dv, params.dv.line(tile.batch, tile.head, line), params.value_width, of_values, half, boost);
            } else {
                write_row(params.dq, params.dq.line(tile.batch, tile.head, line), params.width, of_factors, half, params.scale[0]);
            }
        }
    });
}

WOOTZ_ARRAY_KERNEL(wootz_attention_gradient_hopper, 1) {
    Shared& shared = shared_memory<Shared>();
    if (threadIdx.x == 0) shared.of_own.start();
    if (threadIdx.x < STAGES) shared.of_others[threadIdx.x].start();
    divide_roles([&] { load_tiles(params, shared); }, [&](int group) { differentiate(params, shared, group); });
}

}  // namespace wootz
