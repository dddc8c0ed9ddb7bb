// Attention of a few queries to many keys, which memory bounds. A block has ROWS of the queries that
// share a head of keys, and one split of those keys. Each team of LANES lanes reads four keys and
// values at a time straight into registers, and keeps a running softmax of its own.
#include "parts.cuh"

namespace wootz {

constexpr int ITEMS = 8, TEAMS = THREADS / LANES;

struct Shared {
    Number peaks[TEAMS][ROWS], totals[TEAMS][ROWS];
    Pack<Number, ITEMS> sums[TEAMS][ROWS][LANES];
};

WOOTZ_ARRAY_KERNEL(wootz_attention_few_queries, ANY_BLOCKS) {
    u32 bundles = params.bundles, splits = params.splits, heads = params.heads / params.group;
    u32 first_row = blockIdx.x % bundles * ROWS, split = blockIdx.x / bundles % splits, layer = blockIdx.x / bundles / splits;
    u32 rows = params.group * params.queries, queries = params.queries;
    Index batch = layer / heads, of_keys = layer % heads;
    int team = threadIdx.x / LANES, feature = threadIdx.x % LANES * ITEMS;
    auto head_of = [&](u32 row) { return Head{params, batch, Index(of_keys * params.group + row / queries)}; };

    Index indices[ROWS], places[ROWS];
    Pack<Number, ITEMS> factors[ROWS], sums[ROWS] = {};
    Number peaks[ROWS], totals[ROWS] = {};
    WOOTZ_UNROLL for (int r = 0; r < ROWS; ++r) {
        // Rows past the last repeat it.
        u32 row = least(first_row + r, rows - 1);
        indices[r] = head_of(row).index, places[r] = row % queries, peaks[r] = -infinity();
        factors[r] = convert_pack<Number>(params.q.read<ITEMS>(params.q.line(batch, indices[r], places[r]), feature, params.width));
    }

    Index start = split * params.split_keys, end = least(Index(start + params.split_keys), head_of(0).reach(queries - 1));
    WOOTZ_NO_UNROLL for (Index first = start; first < end; first += 4 * TEAMS) {
        Index key = first + 4 * team;
        Pack<Element, ITEMS> keys[4], values[4];
        WOOTZ_UNROLL for (int j = 0; j < 4; ++j) {
            keys[j] = params.k.read<ITEMS>(params.k.line(batch, of_keys, key + j), feature, key + j < end ? params.width : 0);
            values[j] = params.v.read<ITEMS>(params.v.line(batch, of_keys, key + j), feature, key + j < end ? params.value_width : 0);
        }
        WOOTZ_UNROLL for (int r = 0; r < ROWS; ++r) {
            Head head = {params, batch, indices[r]};
            Number scores[4] = {}, peak = peaks[r];
            WOOTZ_UNROLL for (int j = 0; j < 4; ++j) {
                WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) scores[j] += factors[r][i] * convert<Number>(keys[j][i]);
                scores[j] = head.score(sum_of_lanes<LANES>(scores[j]), params.scale[0], places[r], key + j);
                peak = greater(peak, scores[j]);
            }
            if (peak > peaks[r]) {
                Number decay = exponential(peaks[r] - peak);
                peaks[r] = peak, totals[r] *= decay;
                WOOTZ_UNROLL for (Number& sum : sums[r].items) sum *= decay;
            }
            u32 kept = head.kept(places[r], key / 4);
            WOOTZ_UNROLL for (int j = 0; j < 4; ++j) {
                Number weight = exponential(scores[j] - origin_of(peak));
                totals[r] += weight;
                if (!(kept >> j & 1)) weight = 0;
                WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) sums[r][i] += weight * convert<Number>(values[j][i]);
            }
        }
    }

    Shared& shared = static_shared<Shared>();
    WOOTZ_UNROLL for (int r = 0; r < ROWS; ++r) {
        if (feature == 0) shared.peaks[team][r] = peaks[r], shared.totals[team][r] = totals[r];
        shared.sums[team][r][feature / ITEMS] = sums[r];
    }
    __syncthreads();
    WOOTZ_NO_UNROLL for (int place = threadIdx.x; place < ROWS * LANES * ITEMS; place += THREADS) {
        int r = place / (LANES * ITEMS), column = place % (LANES * ITEMS);
        if (first_row + r >= rows || column >= params.value_width) continue;
        Part part = Part::join(TEAMS, [&](int i) { return Part{shared.peaks[i][r], shared.totals[i][r], shared.sums[i][r][column / ITEMS][column % ITEMS]}; });
        Head head = head_of(first_row + r);
        Index query = (first_row + r) % queries;
        if (splits == 1) part.write(head, query, column);
        else Part::stored(params, head.row(query), split, column) = part;
    }
}

}  // namespace wootz
