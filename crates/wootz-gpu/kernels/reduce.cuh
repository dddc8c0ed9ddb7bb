// The reduce engine. A block's threads form a grid of kept lanes by fold lanes, with neighbours,
// and packs, along whichever of the two axes is contiguous in the input. Terms are joined by
// thread, then warp, then block, in an order that the parameters fix. A long fold is cut into
// splits, whose results a second launch joins.
//
// The host defines Config, Fold, and the expressions Term and Epilogue.

constexpr int KEPT = 0, FOLDED = 1;
constexpr int KEPT_TILES = 0, FAST_LANE_BITS = 1, SPLIT_LENGTH = 2, SPLIT_STRIDE = 3;

constexpr int THREADS = Config::THREADS, OUTPUTS = Config::OUTPUTS, UNROLL = Config::UNROLL;
constexpr int TERM_WIDTH = Config::ALONG_FOLD ? Term::WIDTH : 1, KEPT_WIDTH = Epilogue::WIDTH;
static_assert(TERM_WIDTH * KEPT_WIDTH == Term::WIDTH, "a pack lies along one axis");

// Rounds between flushes of the running total. Two levels keep a long sum's error small.
constexpr int ROUNDS_PER_BLOCK = 64;

using Totals = Pack<Number, KEPT_WIDTH>;

// Fold::join on whole packs.
struct PackFold {
    static WOOTZ_FN Totals identity() {
        Totals totals;
        WOOTZ_UNROLL for (int i = 0; i < KEPT_WIDTH; ++i) totals[i] = Fold::identity<Number>();
        return totals;
    }

    static WOOTZ_FN Totals join(Totals totals, const Totals& more) {
        WOOTZ_UNROLL for (int i = 0; i < KEPT_WIDTH; ++i) totals[i] = Fold::join(totals[i], more[i]);
        return totals;
    }

    // A pack of terms, joined pairwise if it lies along the fold.
    static WOOTZ_FN Totals of_terms(Pack<Number, Term::WIDTH> terms) {
        WOOTZ_UNROLL for (int half = TERM_WIDTH / 2; half > 0; half /= 2) {
            WOOTZ_UNROLL for (int i = 0; i < half; ++i) terms[i] = Fold::join(terms[i], terms[i + half]);
        }
        Totals totals;
        WOOTZ_UNROLL for (int i = 0; i < KEPT_WIDTH; ++i) totals[i] = terms[i];
        return totals;
    }
};

// Joins UNROLL packs of terms, `step` apart, into each of the thread's outputs.
WOOTZ_FN void fold_round(const Params& params, const Offsets (&outputs)[OUTPUTS], Index first, Index step, Index end, Totals (&totals)[OUTPUTS]) {
    Index indices[UNROLL];
    Offsets terms[UNROLL];
    WOOTZ_UNROLL for (int u = 0; u < UNROLL; ++u) indices[u] = first + u * step;
    params.locate(FOLDED, indices, terms);
    Term::Inputs inputs[UNROLL][OUTPUTS];
    bool inside[UNROLL][OUTPUTS];
    WOOTZ_UNROLL for (int u = 0; u < UNROLL; ++u) {
        WOOTZ_UNROLL for (int o = 0; o < OUTPUTS; ++o) {
            Offsets at = outputs[o] + terms[u];
            inside[u][o] = params.is_inside<0>(at) && params.is_inside<1>(at);
            // Past the end this reads some other term, which costs less than a branch.
            inputs[u][o] = inside[u][o] ? Term::load(params, Place{params, at, Config::ALONG_FOLD ? FOLDED : KEPT}) : Term::Inputs{};
        }
    }
    WOOTZ_UNROLL for (int u = 0; u < UNROLL; ++u) {
        WOOTZ_UNROLL for (int o = 0; o < OUTPUTS; ++o) {
            Totals joined = PackFold::join(totals[o], PackFold::of_terms(evaluate<Term>(params, inputs[u][o])));
            if (indices[u] < end && inside[u][o]) totals[o] = joined;
        }
    }
}

// Joins the threads whose numbers differ only in the bits from `low` up to `high`, into the lowest.
WOOTZ_FN void fold_across_threads(Totals (&totals)[OUTPUTS], int low, int high, bool lowest) {
    WOOTZ_UNROLL for (auto& total : totals) {
        for (int bit = low; bit < high && bit < WARP_SIZE; bit *= 2) total = PackFold::join(total, warp::Gathered(total)[warp::lane() ^ bit]);
    }
    int apart = low > WARP_SIZE ? low : WARP_SIZE;
    if (apart >= high) return;
    auto& board = shared_memory<Totals[OUTPUTS][THREADS]>();
    WOOTZ_UNROLL for (int o = 0; o < OUTPUTS; ++o) board[o][threadIdx.x] = totals[o];
    __syncthreads();
    if (!lowest) return;
    WOOTZ_NO_UNROLL for (int other = apart; other < high; other += apart) {
        WOOTZ_UNROLL for (int o = 0; o < OUTPUTS; ++o) totals[o] = PackFold::join(totals[o], board[o][threadIdx.x + other]);
    }
}

WOOTZ_KERNEL(THREADS, ANY_BLOCKS) wootz_reduce(WOOTZ_PARAMETER Params params) {
    await_turn();
    int bits = params.settings[FAST_LANE_BITS];
    int fast_lanes = 1 << bits, slow_lanes = THREADS >> bits;
    int fast = threadIdx.x & (fast_lanes - 1), slow = threadIdx.x >> bits;
    int fold_lane = Config::ALONG_FOLD ? fast : slow, fold_lanes = Config::ALONG_FOLD ? fast_lanes : slow_lanes;
    int kept_lane = Config::ALONG_FOLD ? slow : fast, kept_lanes = Config::ALONG_FOLD ? slow_lanes : fast_lanes;
    u32 kept_tiles = params.settings[KEPT_TILES];
    Index tile = blockIdx.x, split = 0;
    if (blockIdx.x >= kept_tiles) tile = blockIdx.x % kept_tiles, split = blockIdx.x / kept_tiles;

    Index kept[OUTPUTS];
    Offsets outputs[OUTPUTS];
    Totals totals[OUTPUTS];
    WOOTZ_UNROLL for (int o = 0; o < OUTPUTS; ++o) {
        kept[o] = ((tile * OUTPUTS + o) * kept_lanes + kept_lane) * KEPT_WIDTH;
        totals[o] = PackFold::identity();
    }
    params.locate(KEPT, kept, outputs);

    Index start = split * params.settings[SPLIT_LENGTH], left = params.axes[FOLDED].size - start;
    Index end = start + (left < params.settings[SPLIT_LENGTH] ? left : params.settings[SPLIT_LENGTH]);
    Index step = fold_lanes * TERM_WIDTH, next = start + fold_lane * TERM_WIDTH;
    WOOTZ_NO_UNROLL while (next < end) {
        Totals recent[OUTPUTS];
        WOOTZ_UNROLL for (int o = 0; o < OUTPUTS; ++o) recent[o] = PackFold::identity();
        WOOTZ_NO_UNROLL for (int round = 0; round < ROUNDS_PER_BLOCK && next < end; ++round, next += UNROLL * step) {
            fold_round(params, outputs, next, step, end, recent);
        }
        WOOTZ_UNROLL for (int o = 0; o < OUTPUTS; ++o) totals[o] = PackFold::join(totals[o], recent[o]);
    }
    fold_across_threads(totals, Config::ALONG_FOLD ? 1 : fast_lanes, Config::ALONG_FOLD ? fast_lanes : THREADS, fold_lane == 0);

    WOOTZ_UNROLL for (int o = 0; o < OUTPUTS; ++o) {
        if (fold_lane != 0 || kept[o] >= params.axes[KEPT].size) continue;
        Place place{params, outputs[o], KEPT};
        place.at.of[OUTPUT] += split * params.settings[SPLIT_STRIDE];
        place.write<Config::OUTPUT_ACCESS>(evaluate<Epilogue>(params, Epilogue::load(params, place), totals[o]));
    }
}
