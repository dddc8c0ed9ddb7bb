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

WOOTZ_ARRAY_KERNEL(wootz_attention_few_queries, 2) {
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
    auto load = [&](Pack<Element, ITEMS> (&packs)[4], const auto& view, Index key, Index width) {
        const Element* line = view.line(batch, of_keys, key);
        WOOTZ_UNROLL for (int j = 0; j < 4; ++j) packs[j] = view.template read<ITEMS>(line + j * view.strides[2], feature, key + j < end ? width : 0);
    };
    // Each is loaded again as soon as it has been used, so that some loads are always under way.
    Pack<Element, ITEMS> keys[4], values[4];
    load(keys, params.k, start + 4 * team, params.width);
    load(values, params.v, start + 4 * team, params.value_width);
    WOOTZ_NO_UNROLL for (Index first = start; first < end; first += 4 * TEAMS) {
        Index key = first + 4 * team;
        Number weights[ROWS][4] = {};
        WOOTZ_UNROLL for (int j = 0; j < 4; ++j) {
            WOOTZ_UNROLL for (int n = 0; n < ITEMS * ROWS; ++n) weights[n % ROWS][j] += factors[n % ROWS][n / ROWS] * convert<Number>(keys[j][n / ROWS]);
        }
        load(keys, params.k, key + 4 * TEAMS, params.width);

        Number tops[ROWS];
        bool rises = false;
        WOOTZ_UNROLL for (int r = 0; r < ROWS; ++r) {
            tops[r] = peaks[r];
            WOOTZ_UNROLL for (int j = 0; j < 4; ++j) {
                weights[r][j] = Head{params, batch, indices[r]}.score(sum_of_lanes<LANES>(weights[r][j]), params.scale[0], places[r], key + j);
                tops[r] = greater(tops[r], weights[r][j]);
            }
            rises |= tops[r] > peaks[r];
        }
        if (rises) {
            WOOTZ_UNROLL for (int r = 0; r < ROWS; ++r) {
                Number decay = exponential(peaks[r] - origin_of(tops[r]));
                peaks[r] = tops[r], totals[r] *= decay;
                WOOTZ_UNROLL for (Number& sum : sums[r].items) sum *= decay;
            }
        }
        WOOTZ_UNROLL for (int r = 0; r < ROWS; ++r) {
            u32 kept = Head{params, batch, indices[r]}.kept(places[r], key / 4);
            WOOTZ_UNROLL for (int j = 0; j < 4; ++j) {
                Number weight = exponential(weights[r][j] - origin_of(peaks[r]));
                totals[r] += weight;
                weights[r][j] = kept >> j & 1 ? weight : 0;
            }
        }
        WOOTZ_UNROLL for (int j = 0; j < 4; ++j) {
            WOOTZ_UNROLL for (int n = 0; n < ITEMS * ROWS; ++n) sums[n % ROWS][n / ROWS] += weights[n % ROWS][j] * convert<Number>(values[j][n / ROWS]);
        }
        load(values, params.v, key + 4 * TEAMS, params.value_width);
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
