// Attention's gradient in plain multiply-adds. A tile of queries sums their gradient over the keys
// or, if OWNS_KEYS, a tile of keys sums theirs and their values' over every query of their group of heads.
#include "tiles.cuh"

namespace wootz {

// Adds what the tiles from this query and this key on give. The block's own side is the rows.
WOOTZ_FN void meet(const Head& head, Index first_query, Index first_key, Index feature, Results& of_factors, Results& of_values) {
    const Params& params = head.params;
    Lines q(params.q, head.batch, head.index, first_query, params.queries, params.width);
    Lines dy(params.dy, head.batch, head.index, first_query, params.queries, params.value_width);
    Lines k(params.k, head.batch, head.of_keys(), first_key, params.keys, params.width);
    Lines v(params.v, head.batch, head.of_keys(), first_key, params.keys, params.value_width);
    Square weights = OWNS_KEYS ? products(k, q) : products(q, k), gradients = OWNS_KEYS ? products(v, dy) : products(dy, v);

    Index query = first_query + (OWNS_KEYS ? first_column() : first_row()), key = first_key + (OWNS_KEYS ? first_row() : first_column());
    u32 kept = kept_weights(head, query, key);
    WOOTZ_UNROLL for (int i = 0; i < 4; ++i) {
        Number log_sum = head.log_sum(query + i), mean = query + i < params.queries ? params.means[head.row(query + i)] : 0;
        WOOTZ_UNROLL for (int j = 0; j < 4; ++j) {
            Number &weight = OWNS_KEYS ? weights[j][i] : weights[i][j], &gradient = OWNS_KEYS ? gradients[j][i] : gradients[i][j];
            Number boost = kept >> (4 * i + j) & 1 ? head.boost() : 0;
            weight = exponential(head.score(weight, params.scale[0], query + i, key + j) - log_sum);
            gradient = weight * (gradient * boost - mean);
            weight *= boost;
            if (feature == 0) head.write_bias_gradient(query + i, key + j, gradient);
        }
    }
    if constexpr (OWNS_KEYS) add_weighted(of_factors, gradients, q, feature), add_weighted(of_values, weights, dy, feature);
    else add_weighted(of_factors, gradients, k, feature);
}

WOOTZ_ARRAY_KERNEL(wootz_attention_gradient, ANY_BLOCKS) {
    Tile tile(params);
    Results of_factors = {}, of_values = {};
    if constexpr (OWNS_KEYS) {
        WOOTZ_NO_UNROLL for (Index index = tile.head * params.group; index < (tile.head + 1) * params.group; ++index) {
            WOOTZ_NO_UNROLL for (Index query = most(tile.first - Index(params.causal), 0); query < params.queries; query += TILE) {
                meet({params, tile.batch, index}, query, tile.first, tile.feature, of_factors, of_values);
            }
        }
        Lines dk(params.dk, tile.batch, tile.head, tile.first, params.keys, params.width);
        Lines dv(params.dv, tile.batch, tile.head, tile.first, params.keys, params.value_width);
        WOOTZ_UNROLL for (int i = 0; i < 4; ++i) dk.write(of_factors, i, tile.feature, params.scale[0]), dv.write(of_values, i, tile.feature, 1);
    } else {
        Head head = {params, tile.batch, tile.head};
        Index end = WRITES_BIAS ? Index(params.keys) : head.reach(least(tile.first + TILE, params.queries) - 1);
        WOOTZ_NO_UNROLL for (Index key = 0; key < end; key += TILE) meet(head, tile.first, key, tile.feature, of_factors, of_values);
        Lines dq(params.dq, tile.batch, tile.head, tile.first, params.queries, params.width);
        WOOTZ_UNROLL for (int i = 0; i < 4; ++i) dq.write(of_factors, i, tile.feature, params.scale[0]);
    }
}

}  // namespace wootz
