// What every attention kernel knows of a score: whether it is hidden, biased or dropped.
//
// The host defines Element, Number (the arithmetic), Index, and the switches MASKED, BIASED, DROPS
// and WRITES_BIAS. BIAS_RUN is how many keys' biases one load may take, or 0 if they are not neighbours.
#pragma once
#include "wootz/warp.cuh"

namespace wootz {

WOOTZ_FN Number infinity() { return Number(bit_cast<f32>(0x7f800000u)); }
template <class T> WOOTZ_FN T least(T a, Exactly<T> b) { return a < b ? a : b; }
template <class T> WOOTZ_FN T most(T a, Exactly<T> b) { return a > b ? a : b; }

// Ignores a NaN, which reaches the result through its weight.
WOOTZ_FN f32 greater(f32 a, f32 b) { return ::fmaxf(a, b); }
WOOTZ_FN f64 greater(f64 a, f64 b) { return ::fmax(a, b); }

using op::detail::LOG2_E;
using op::detail::power_of_two;

WOOTZ_FN Number exponential(Number x) {
    if constexpr (sizeof(Element) == 2) return power_of_two(x * LOG2_E);
    else return op::exp(x);
}

// What a row's scores are measured from, given their greatest. Hidden ones then weigh 0, not NaN.
WOOTZ_FN Number origin_of(Number peak) { return peak == -infinity() ? 0 : peak; }
WOOTZ_FN Number reciprocal_of(Number total) { return total == 0 ? 0 : 1 / total; }

// Folds a value over each LANES neighbouring lanes. All of them get the same bits.
template <int LANES, class Fold> WOOTZ_FN Number fold_lanes(Number value, Fold fold) {
    WOOTZ_UNROLL for (int bit = 1; bit < LANES; bit *= 2) value = fold(value, warp::shuffle_xor(value, bit));
    return value;
}
template <int LANES> WOOTZ_FN Number sum_of_lanes(Number value) { return fold_lanes<LANES>(value, [](Number a, Number b) { return a + b; }); }
template <int LANES> WOOTZ_FN Number peak_of_lanes(Number value) { return fold_lanes<LANES>(value, [](Number a, Number b) { return greater(a, b); }); }

// One head of queries.
struct Head {
    const Params& params;
    Index batch, index;

    WOOTZ_FN Index of_keys() const { return index / Index(params.group); }
    WOOTZ_FN i64 row(Index query) const { return (batch * params.heads + index) * params.queries + query; }

    // How many keys, from the first, a query may see. It may be negative.
    WOOTZ_FN Index reach(Index query) const { return least(Index(params.seen_keys), query + Index(params.causal) + 1); }

#if MASKED || BIASED
    WOOTZ_FN i64 bias_offset(Index query, Index key) const { return query * params.bias.strides[2] + key * (BIAS_RUN > 0 ? 1 : params.bias.strides[3]); }
    WOOTZ_FN const BiasElement* bias_at(Index query, Index key) const { return params.bias.line(batch, index, 0) + bias_offset(query, key); }

    static WOOTZ_FN Number with_bias(Number product, Number scale, BiasElement element) {
        Number bias = convert<Number>(element);
        if constexpr (BIASED) return bias == -infinity() ? bias : product * scale + bias;
        else return bias == 0 ? -infinity() : product * scale;
    }
#endif

    // From the product of a query and a key, either of which may be past the end. -infinity if it is hidden.
    WOOTZ_FN Number score(Number product, Number scale, Index query, Index key) const {
        bool is_seen = key < reach(query);
#if MASKED || BIASED
        // Loads under a condition would wait for one another, so those past the end repeat the last.
        is_seen &= query < Index(params.queries);
        Number score = with_bias(product, scale, *bias_at(least(query, params.queries - 1), least(key, params.keys - 1)));
#else
        Number score = product * scale;
#endif
        return is_seen ? score : -infinity();
    }

    // Bit i tells whether dropout keeps the weight of key 4 * quad + i.
    WOOTZ_FN u32 kept(Index query, Index quad) const {
#if DROPS
        Pack<u32, 4> words = params.dropping.words(row(query) * ((params.keys + 3) / 4) + quad);
        u32 bits = 0;
        WOOTZ_UNROLL for (int i = 0; i < 4; ++i) bits |= u32(params.dropping.keeps(words[i])) << i;
        return bits;
#else
        return 15;
#endif
    }

    // What the weights that are kept are multiplied by.
    WOOTZ_FN Number boost() const {
#if DROPS
        return Number(params.dropping.scale);
#else
        return 1;
#endif
    }

    // For the gradient: what makes a score into its weight's logarithm. Every weight of a query
    // that sees nothing, or is past the end, is then 0.
    WOOTZ_FN Number log_sum(Index query) const {
        Number value = query < params.queries ? *params.log_sums.line(batch, index, query) : infinity();
        return value == -infinity() ? infinity() : value;
    }

    WOOTZ_FN void write_log_sum(Index query, Number peak, Number total) const {
        if (params.has_log_sums) *params.log_sums.line(batch, index, query) = peak + op::log(total);
    }

    WOOTZ_FN void write_bias_gradient(Index query, Index key, Number gradient) const {
#if WRITES_BIAS
        if (query < params.queries) params.dbias.write(params.dbias.line(batch, index, query), key, params.keys, Pack<Number, 1>{{gradient}});
#endif
    }
};

}  // namespace wootz
