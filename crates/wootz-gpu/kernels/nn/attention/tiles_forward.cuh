// Attention in plain multiply-adds, with a running softmax so that no score is stored.
#include "tiles.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_attention, ANY_BLOCKS) {
    Tile tile(params);
    Head head = {params, tile.batch, tile.head};
    Lines queries(params.q, tile.batch, tile.head, tile.first, params.queries, params.width);
    Index query = tile.first + first_row(), end = head.reach(least(tile.first + TILE, params.queries) - 1);
    Results results = {};
    Number peaks[4] = {-infinity(), -infinity(), -infinity(), -infinity()}, totals[4] = {};

    WOOTZ_NO_UNROLL for (Index line = 0; line < end; line += TILE) {
        Square weights = products(queries, Lines(params.k, tile.batch, head.of_keys(), line, params.keys, params.width));
        Index key = line + first_column();
        u32 kept = kept_weights(head, query, key);
        WOOTZ_UNROLL for (int i = 0; i < 4; ++i) {
            Number peak = peaks[i];
            WOOTZ_UNROLL for (int j = 0; j < 4; ++j) peak = greater(peak, weights[i][j] = head.score(weights[i][j], params.scale[0], query + i, key + j));
            peak = peak_of_lanes<ACROSS>(peak);
            Number origin = origin_of(peak), decay = exponential(peaks[i] - origin);
            peaks[i] = peak, totals[i] *= decay;
            WOOTZ_UNROLL for (int j = 0; j < 4; ++j) {
                Number weight = exponential(weights[i][j] - origin);
                totals[i] += weight;
                weights[i][j] = kept >> (4 * i + j) & 1 ? weight : 0;
                WOOTZ_UNROLL for (Quad& quad : results[i].items) quad[j] *= decay;
            }
        }
        add_weighted(results, weights, Lines(params.v, tile.batch, head.of_keys(), line, params.keys, params.value_width), tile.feature);
    }

    Lines y(params.y, tile.batch, tile.head, tile.first, params.queries, params.value_width);
    WOOTZ_UNROLL for (int i = 0; i < 4; ++i) {
        Number total = sum_of_lanes<ACROSS>(totals[i]);
        y.write(results, i, tile.feature, head.boost() * reciprocal_of(total));
        if (tile.feature == 0 && first_column() == 0 && query + i < params.queries) head.write_log_sum(query + i, peaks[i], total);
    }
}

}  // namespace wootz
