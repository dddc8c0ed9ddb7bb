// A block finds a span's best k keys, and leaves them in the order of their positions.
//
// The best k keys lie in the k groups whose own best keys are best. So the block selects groups at
// the top of the pyramid that bests.cuh has built, then among their members, and so on down.
#include "pick.cuh"
#include "threshold.cuh"

namespace wootz {

constexpr int LOG_GROUP = 5, GROUP = 1 << LOG_GROUP;
// A segment's first and last group may have their best key outside it, so they are always kept.
constexpr int EDGES = SEGMENTED ? 2 : 0;

// A segment of up to this many keys takes only a warp.
constexpr int SHORT = 256;

struct Shared {
    Selector selector;
    // The kept groups of a level and of the one above, counted from the span's first.
    u32 groups[2][MOST_GROUPS + EDGES];
    warp::Mask long_spans[THREADS / WARP_SIZE];
};

// Pads a segment's results from `found` on, and leaves the first `unsorted` to the sort that follows.
template <class P> WOOTZ_FN void finish_segment(const P& params, Span span, i64 found, i64 unsorted, int thread, int threads) {
    for (i64 i = found + thread; i < params.k; i += threads) params.best_keys.row(span.index)[i] = Key{}, params.indices.row(span.index)[i] = -1;
    if (thread == 0) params.found_begins[span.index] = span.index * params.k, params.found_ends[span.index] = span.index * params.k + unsorted;
}

template <class P> WOOTZ_FN void descend(const P& params, Shared& shared, Span span) {
    int level = 0;
    while (level < params.levels && span.len >> LOG_GROUP * level > 2 * GROUP * params.k) ++level;
    auto keys = params.keys.row(span.index);
    auto best_keys = params.best_keys.row(span.index);
    auto indices = params.indices.row(span.index);
    const u32* kept = nullptr;
    i64 found = 0;
    WOOTZ_NO_UNROLL for (; level >= 0; --level) {
        i64 low = span.begin >> LOG_GROUP * level, high = (span.begin + span.len - 1) >> LOG_GROUP * level;
        Bits* bests = params.bests + params.level_starts[level] + (SEGMENTED ? 0 : span.index * params.level_lens[level]);
        Sequence<Bits, false, 1> items = {level == 0 ? reinterpret_cast<Bits*>(keys.first) : bests, level == 0 ? keys.step : i64(sizeof(Bits))};
        auto position = [&](i64 i) { return kept ? ((low >> LOG_GROUP) + kept[u32(i) / GROUP]) * GROUP + u32(i) % GROUP : low + i; };
        auto candidates = [&](i64 i, Bits& rank) {
            i64 at = position(i);
            Bits item = items[clamped(at, low, high)];
            rank = level == 0 ? ordered(params, bit_cast<Key>(item)) : SEGMENTED && (at == low || at == high) ? 0 : item;
            return at >= low && at <= high;
        };
        u32* keeping = shared.groups[level % 2];
        Count wanted = op::min(params.k + (level > 0 ? EDGES : 0), span.len);
        found = shared.selector.select(wanted, kept ? found * GROUP : high - low + 1, candidates, [&](Count place, i64 i) {
            i64 at = position(i);
            if (level > 0) keeping[place] = at - low;
            else best_keys[place] = keys[at], indices[place] = at;
        });
        kept = keeping;
    }
    if constexpr (SEGMENTED) finish_segment(params, span, found, found, threadIdx.x, THREADS);
}

template <class P> WOOTZ_FN void find_all(const P& params, Shared& shared) {
    if constexpr (SEGMENTED) {
        constexpr int WARPS = THREADS / WARP_SIZE;
        for (i64 index = i64(blockIdx.x) * WARPS + warp::index(); index < params.spans; index += i64(gridDim.x) * WARPS) {
            Span span = span_at(params, index);
            if (span.len > SHORT) continue;
            pick<SHORT / WARP_SIZE>(params, span);
            finish_segment(params, span, span.len, 0, warp::lane(), WARP_SIZE);
        }
    }
    // Each thread looks at one of the block's spans, so that short ones are passed over together.
    for (i64 first = blockIdx.x; first < params.spans; first += i64(gridDim.x) * THREADS) {
        i64 mine = first + i64(gridDim.x) * threadIdx.x;
        shared.long_spans[warp::index()] = warp::ballot(mine < params.spans && span_at(params, mine).len > (SEGMENTED ? SHORT : 0));
        __syncthreads();
        WOOTZ_NO_UNROLL for (int thread = 0; thread < THREADS; thread += WARP_SIZE) {
            for (warp::Mask left = shared.long_spans[thread / WARP_SIZE]; left != 0; left &= left - 1) {
                descend(params, shared, span_at(params, first + i64(gridDim.x) * (thread + warp::first(left))));
            }
        }
        __syncthreads();
    }
}

WOOTZ_ARRAY_KERNEL(wootz_top_k_descend, ANY_BLOCKS) { find_all(params, static_shared<Shared>()); }

}  // namespace wootz
