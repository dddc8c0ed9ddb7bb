// Attention's gradient on tensor cores. A tile of queries sums their gradient over the keys or, if
// OWNS_KEYS, a tile of keys sums theirs and their values' over every query of their group of heads.
// With the sides exchanged, every product comes out transposed, as the next one needs it.
// Where registers are short, one launch has SUMS_FACTORS alone and another SUMS_VALUES alone.
#pragma once
#include "fragments.cuh"
#include "masks.cuh"

namespace wootz {

// The factors of the scores (Q or K), and those of the weights' gradient (DY or V).
template <int LINES> struct Side {
    Sheet<LINES, WIDTH> factors;
    Sheet<LINES, VALUE_WIDTH> values;
};

// What a query's scores and its weights' gradients are measured from.
struct alignas(8) Origins {
    f32 score, gradient;

    static WOOTZ_FN Origins of(const Head& head, Index query) {
        return {head.log_sum(query) * UNIT, query < head.params.queries ? head.params.means[head.row(query)] : 0};
    }
};

// Those of a step's lines, where these are queries.
struct StepOrigins {
    Pack<Origins, 2> pairs[OWNS_KEYS ? STEP / 2 : 1];

    WOOTZ_FN void fill(const Head& head, Index line, int thread, int threads) {
        WOOTZ_NO_UNROLL for (int i = thread; OWNS_KEYS && i < STEP / 2; i += threads) pairs[i] = {{Origins::of(head, line + 2 * i), Origins::of(head, line + 2 * i + 1)}};
    }
};

// A thread's share of a tile's results.
struct Gradients {
    Sums<WIDTH> of_factors = {};
    Sums<VALUE_WIDTH> of_values = {};
    Origins rows[2];
    int group;
    Index first;

    WOOTZ_FN Gradients(const Params& params, const Tile& tile, int group) : group(group), first(tile.first + 64 * group) {
        WOOTZ_UNROLL for (int half = 0; half < 2 && !OWNS_KEYS; ++half) rows[half] = Origins::of({params, tile.batch, tile.head}, first + row_of(half));
    }

    // Adds the step from `line` on. `weighed` is called between its two waits.
    template <class Cores, class Weighed>
    WOOTZ_FN void add(Cores& cores, Side<OWN>& own, Side<STEP>& other, const StepOrigins& columns, const Head& head, Index line, Weighed weighed) {
        auto origins = [&](int i) { return OWNS_KEYS ? columns.pairs[i / 4 * 4 + warp::lane() % 4][i % 2] : rows[half_of(i)]; };
        Sums<STEP> weights, gradients;
        u64 kept = DROPS ? kept_weights(head, first, line) : 0;
        cores.start_products(weights, own.factors, 64 * group, other.factors);
        if constexpr (SUMS_FACTORS) cores.start_products(gradients, own.values, 64 * group, other.values);
        else gradients = {};
        cores.template await<1>(weights);
        f32 factor = make_scores(weights, head, first, line);
        WOOTZ_UNROLL for (int i = 0; i < STEP / 2; ++i) weights[i] = power(weights[i] * factor - origins(i).score);
        weighed(weights);
        cores.template await<0>(gradients);
        WOOTZ_UNROLL for (int i = 0; i < STEP / 2; ++i) {
            bool is_kept = !DROPS || has_bit(kept, i);
            gradients[i] = weights[i] * ((is_kept ? gradients[i] * head.boost() : 0) - origins(i).gradient);
            if (!is_kept) weights[i] = 0;
            head.write_bias_gradient(first + row_of(half_of(i)), line + column_of(i), gradients[i]);
        }
        Rounded<STEP> rounded_gradients = rounded(gradients), rounded_weights = rounded(weights);
        if constexpr (SUMS_FACTORS) cores.start_adding(of_factors, rounded_gradients, other.factors);
        if constexpr (SUMS_VALUES) {
            cores.start_adding(of_values, rounded_weights, other.values);
            cores.template await<0>(of_factors, of_values);
        } else {
            cores.template await<0>(of_factors);
        }
    }

    WOOTZ_FN void write(const Params& params, const Tile& tile) const {
        WOOTZ_UNROLL for (int half = 0; half < 2; ++half) {
            Index line = first + row_of(half);
            if (line >= (OWNS_KEYS ? params.keys : params.queries)) continue;
            if constexpr (!OWNS_KEYS) write_row(params.dq, params.dq.line(tile.batch, tile.head, line), params.width, of_factors, half, params.scale[0]);
            else if constexpr (SUMS_FACTORS) write_row(params.dk, params.dk.line(tile.batch, tile.head, line), params.width, of_factors, half, params.scale[0]);
            if constexpr (SUMS_VALUES) write_row(params.dv, params.dv.line(tile.batch, tile.head, line), params.value_width, of_values, half, Head{params}.boost());
        }
    }
};

}  // namespace wootz
