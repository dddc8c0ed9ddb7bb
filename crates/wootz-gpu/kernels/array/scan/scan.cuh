// Folds that start afresh at each row, segment or run of keys, at one speed however long those are.
// A tile is scanned into shared memory. A scan then stores it, and a reduction picks its results out.
#include "folds.cuh"
#include "lists.cuh"
#include "look_back.cuh"
#if WOOTZ_KEYS
#include "keys.cuh"
#elif WOOTZ_SEGMENTS
#include "segments.cuh"
#endif

#define WOOTZ_CUT (WOOTZ_ROWS || WOOTZ_KEYS || WOOTZ_SEGMENTS)

namespace wootz {

// The fold of a stretch of items, from its last head on if it has one.
struct Stretch {
    State state;
#if WOOTZ_CUT
    // Heads, and segments' tails too, so that an odd number means the inside of a segment.
    Index marks;
    WOOTZ_FN Stretch operator()(const Stretch& a, const Stretch& b) const { return {b.marks ? b.state : join(a.state, b.state), a.marks + b.marks}; }
#else
    WOOTZ_FN Stretch operator()(const Stretch& a, const Stretch& b) const { return {join(a.state, b.state)}; }
#endif
    static WOOTZ_FN Stretch neutral() { return {Fold::neutral()}; }
};

#if WOOTZ_REDUCES && !WOOTZ_KEYS
using Result = State;
WOOTZ_FN Result result_of(const State& state) { return state; }
#else
using Result = Output;
WOOTZ_FN Result result_of(const State& state) { return output_of(state); }
#endif

// Results take the place of values of their size.
constexpr bool OVERWRITES = sizeof(Result) == sizeof(Input) && Staged<Input>::MOVES_AS_WORDS;

struct Shared {
    Staged<Input> values;
    alignas(Staged<Result>) u8 room[OVERWRITES ? 16 : sizeof(Staged<Result>)];
#if WOOTZ_KEYS
    StagedKeys<decltype(Params::keys)::T> keys;
#endif
#if WOOTZ_KEYS && WOOTZ_REDUCES
    List list;
#endif
#if WOOTZ_SEGMENTS
    TileSegments segments;
    Mask heads[THREADS], tails[THREADS];
    u32 has_gaps;
#endif

    WOOTZ_FN Staged<Result>& results() { return *reinterpret_cast<Staged<Result>*>(OVERWRITES ? static_cast<void*>(&values) : room); }
};

// Which of a thread's items are the first and the last of their fold.
struct Cuts { Mask heads, tails; };

#if WOOTZ_ROWS
WOOTZ_FN Cuts find_cuts(const Params& params, Shared&, const Tile& tile) {
    Index len = params.row_len, done = (tile.first + Tile::mine()) % len;
    Mask tails = 0;
    for (Index i = len - 1 - done; i < Index(tile.owned()); i += len) tails |= Mask(1) << i;
    await_tiles();
    return {(tails << 1 | (done == 0)) & lowest_bits(tile.owned()), tails};
}
#elif WOOTZ_KEYS
WOOTZ_FN Cuts find_cuts(const Params& params, Shared& shared, const Tile& tile) {
    shared.keys.start_loading(params.keys, tile);
    prefetch(params, params.keys, tile);
    await_tiles();
    return {shared.keys.heads(tile), 0};
}
#elif WOOTZ_SEGMENTS
WOOTZ_FN Cuts find_cuts(const Params& params, Shared& shared, const Tile& tile) {
    shared.heads[threadIdx.x] = shared.tails[threadIdx.x] = 0;
    if (threadIdx.x == 0) shared.has_gaps = 0;
    shared.segments.find(params.ends, params.ends.len, tile);
    __syncthreads();
    auto mark = [&](Mask* masks, i64 position) {
        if (u64 i = u64(position) - tile.first; i < u64(tile.count)) atomic::bit_or(&masks[u32(i) / ITEMS], Mask(1) << u32(i) % ITEMS);
    };
    shared.segments.for_each(params.begins, params.ends, tile, [&](i64, i64 begin, i64 end) { mark(shared.heads, begin), mark(shared.tails, end - 1); });
    await_tiles();
    return {shared.heads[threadIdx.x], shared.tails[threadIdx.x]};
}
#else
WOOTZ_FN Cuts find_cuts(const Params&, Shared&, const Tile& tile) {
    await_tiles();
    return {tile.first == 0 && threadIdx.x == 0, 0};
}
#endif

// Scans this thread's items into `results`.
WOOTZ_FN void scan_items(Shared& shared, const Tile& tile, Mask heads, const State& start, State before) {
    // Small floats are folded among themselves first, or a large `before` would absorb each in turn.
    State running = ROUNDS ? Fold::neutral() : before;
    auto result = [&] { return result_of(ROUNDS ? join(before, running) : running); };
    WOOTZ_UNROLL for (int group = 0; group < GROUPS; ++group) {
        auto values = shared.values.group(group);
        Item<Result, GROUP> results = {};
        WOOTZ_UNROLL for (int member = 0; member < GROUP; ++member) {
            int i = group * GROUP + member;
            if (IS_CUSTOM && i >= tile.owned()) continue;
            // A run's total is found at the next one's head.
            if (WOOTZ_REDUCES && WOOTZ_KEYS) results[member] = result();
            if ((WOOTZ_CUT || i == 0) && has_bit(heads, i)) running = start, before = Fold::neutral();
            if (EXCLUSIVE) results[member] = result();
            running = appended(running, values[member], tile.first + Tile::mine() + i);
            if (!EXCLUSIVE && !(WOOTZ_REDUCES && WOOTZ_KEYS)) results[member] = result();
        }
        shared.results().set_group(group, results);
    }
}

#if WOOTZ_REDUCES && WOOTZ_SEGMENTS
// These belong to no tile, so every block takes an equal share.
WOOTZ_FN void write_empty_segments(const Params& params, const Tile& tile, const State& start) {
    i64 first = tile.number * params.share, end = op::min(first + params.share, params.ends.len);
    _Pragma("unroll 4") for (i64 segment = first + threadIdx.x; segment < end; segment += THREADS) {
        if (params.begins[segment] >= params.ends[segment]) write_reduced(params, start, 0, 0, [&](auto& to) -> auto& { return to[segment]; });
    }
}
#endif

#if WOOTZ_SEGMENTS && !WOOTZ_REDUCES
// Leaves in `heads` which of each thread's items are in a segment.
WOOTZ_FN void find_gaps(Shared& shared, const Tile& tile, Cuts cuts, bool starts_inside) {
    Mask inside = cuts.heads ^ cuts.tails << 1 ^ Mask(starts_inside);
    WOOTZ_UNROLL for (int shift = 1; shift < ITEMS; shift *= 2) inside ^= inside << shift;
    shared.heads[threadIdx.x] = inside;
    if (~inside & lowest_bits(tile.owned())) shared.has_gaps = 1;
}
#endif

WOOTZ_ARRAY_KERNEL(wootz_scan, BLOCKS) {
    Shared& shared = static_shared<Shared>();
    Tile tile = take_tile(params);
    shared.values.start_loading(params.values, tile);
    prefetch(params, params.values, tile);
    State start = Fold::start(params);
    Cuts cuts = find_cuts(params, shared, tile);

    Stretch mine = Stretch::neutral();
    shared.values.for_each(tile, [&](int i, const Input& x) {
        if ((WOOTZ_CUT || i == 0) && has_bit(cuts.heads, i)) mine.state = start;
        mine.state = appended(mine.state, x, tile.first + Tile::mine() + i);
    });
#if WOOTZ_CUT
    mine.marks = count_bits(cuts.heads) + (WOOTZ_SEGMENTS ? count_bits(cuts.tails) : 0);
#endif
    TileScan<Stretch> scan(params, tile, mine);
    if (params.link == TOTALS) return;
#if WOOTZ_REDUCES && WOOTZ_KEYS
    shared.list.add(cuts.heads, int(scan.before_thread.marks));
#elif WOOTZ_REDUCES && WOOTZ_SEGMENTS
    write_empty_segments(params, tile, start);
#endif

    Stretch before_tile = scan.before_tile(params, tile), before = Stretch{}(before_tile, scan.before_thread);
    if (!WOOTZ_REDUCES || (WOOTZ_KEYS ? cuts.heads : cuts.tails)) scan_items(shared, tile, cuts.heads, start, before.state);
#if WOOTZ_SEGMENTS && !WOOTZ_REDUCES
    find_gaps(shared, tile, cuts, before.marks % 2);
#endif
    __syncthreads();

    const Result* results = shared.results().items;
#if WOOTZ_REDUCES && WOOTZ_KEYS
    Stretch all = Stretch{}(before_tile, scan.total);
    copy_range(params.first_keys, before_tile.marks, int(scan.total.marks), [&](int run) -> auto& { return shared.keys.items[shared.list[run]]; });
    write_range(params.results, i64(before_tile.marks) - 1, int(scan.total.marks), [&](int run) { return results[shared.list[run]]; });
    if (tile.is_last()) {
        write_range(params.results, i64(all.marks) - 1, 1, [&](int) { return output_of(all.state); });
        if (threadIdx.x == 0) params.count[0] = all.marks;
    }
#elif WOOTZ_REDUCES && WOOTZ_SEGMENTS
    shared.segments.for_each(params.begins, params.ends, tile, [&](i64 segment, i64 begin, i64 end) {
        i64 last = end - 1 - i64(tile.first);
        if (last < tile.count) write_reduced(params, results[last], i64(u64(end) - u64(begin)), 0, [&](auto& to) -> auto& { return to[segment]; });
    });
#elif WOOTZ_REDUCES
    Index len = params.row_len, end = (tile.first + tile.count) / len;
    for (Index row = tile.first / len + threadIdx.x; row < end; row += THREADS) {
        write_reduced(params, results[(row + 1) * len - 1 - tile.first], len, row * len, [&](auto& to) -> auto& { return item(to, row); });
    }
#else
#if WOOTZ_SEGMENTS
    if (shared.has_gaps) {
        for (int i = threadIdx.x; i < tile.count; i += THREADS) {
            if (shared.heads[i / ITEMS] >> i % ITEMS & 1) params.results[tile.first + i] = results[i];
        }
        return;
    }
#endif
    shared.results().store(params.results, tile);
#endif
}

}  // namespace wootz
