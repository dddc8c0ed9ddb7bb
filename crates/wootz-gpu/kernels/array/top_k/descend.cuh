// A block finds a span's best k keys, and leaves them in the order of their positions.
//
// The best k keys lie in the k groups whose own best keys are best. So the block selects groups at
// the top of the pyramid that bests.cuh has built, then among their members, and so on down.
#include "threshold.cuh"

namespace wootz {

constexpr int LOG_GROUP = 5, GROUP = 1 << LOG_GROUP;
// A segment's first and last group may have their best key outside it, so they are always kept.
constexpr int EDGES = SEGMENTED ? 2 : 0;

struct Shared {
    Selector selector;
    // The kept groups of a level and of the one above, counted from the span's first.
    u32 groups[2][MOST_GROUPS + EDGES];
};

template <class P> WOOTZ_FN void descend(const P& params, Shared& shared, Span span) {
    int level = 0;
    while (level < params.levels && span.len >> LOG_GROUP * level > 2 * GROUP * params.k) ++level;
    auto keys = params.keys.row(span.index);
    auto best_keys = params.best_keys.row(span.index);
    auto indices = params.indices.row(span.index);
    const u32* kept = nullptr;
    i64 found = 0;
    WOOTZ_NO_UNROLL for (; level >= 0 && span.len > 0; --level) {
        i64 low = span.begin >> LOG_GROUP * level, high = (span.begin + span.len - 1) >> LOG_GROUP * level;
        const Bits* bests = params.bests + params.level_starts[level] + (SEGMENTED ? 0 : span.index * params.level_lens[level]);
        auto position = [&](i64 i) { return kept ? ((low >> LOG_GROUP) + kept[u32(i) / GROUP]) * GROUP + u32(i) % GROUP : low + i; };
        auto candidates = [&](i64 i, Bits& rank) {
            i64 at = position(i);
            if (at < low || at > high) return false;
            rank = level == 0 ? ordered(params, keys[at]) : SEGMENTED && (at == low || at == high) ? 0 : bests[at];
            return true;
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
    if constexpr (SEGMENTED) {
        for (i64 i = found + threadIdx.x; i < params.k; i += THREADS) best_keys[i] = Key{}, indices[i] = -1;
        if (threadIdx.x == 0) params.found_begins[span.index] = span.index * params.k, params.found_ends[span.index] = span.index * params.k + found;
    }
}

WOOTZ_ARRAY_KERNEL(wootz_top_k_descend, ANY_BLOCKS) {
    for (i64 index = blockIdx.x; index < params.spans; index += gridDim.x) descend(params, static_shared<Shared>(), span_at(params, index));
}

}  // namespace wootz
