// Run-length encoding. Each run's first item is marked and, if runs of one are left out, its last
// item too. Either way, a length is the distance between two neighbouring marks.
#include "keys.cuh"
#include "lists.cuh"
#include "look_back.cuh"

namespace wootz {

constexpr int MARKS_EACH = REPEATED_ONLY ? 2 : 1;

struct Marks {
    Index count;
#if WOOTZ_LENGTHS
    Index last;
    WOOTZ_FN Marks operator()(Marks a, Marks b) const { return {a.count + b.count, op::max(a.last, b.last)}; }
#else
    WOOTZ_FN Marks operator()(Marks a, Marks b) const { return {a.count + b.count}; }
#endif
    static WOOTZ_FN Marks neutral() { return {}; }
};

struct Shared {
    StagedKeys<decltype(Params::keys)::T> keys;
    List list;
};

WOOTZ_ARRAY_KERNEL(wootz_runs, BLOCKS) {
    Shared& shared = static_shared<Shared>();
    Tile tile = take_tile(params);
    shared.keys.start_loading(params.keys, tile);
    prefetch(params, params.keys, tile);
    await_tiles();

    Mask marks = shared.keys.heads(tile);
    if constexpr (REPEATED_ONLY) marks ^= shared.keys.tails(tile, marks);
    Marks mine = {Index(count_bits(marks))};
#if WOOTZ_LENGTHS
    mine.last = marks ? tile.first + Tile::mine() + 63 - __clzll(marks) : 0;
#endif
    TileScan<Marks> scan(params, tile, mine);
    if (params.link == TOTALS) return;
    shared.list.add(marks, int(scan.before_thread.count));
    Marks before = scan.before_tile(params, tile), all = Marks{}(before, scan.total);

    // The runs that start in this tile, and where in it.
    i64 first = (before.count + MARKS_EACH - 1) / MARKS_EACH, end = (all.count + MARKS_EACH - 1) / MARKS_EACH;
    auto head = [&](int run) { return shared.list[run * MARKS_EACH + int(before.count % MARKS_EACH)]; };
#if WOOTZ_FIRST_KEYS
    copy_range(params.first_keys, first, int(end - first), [&](int run) -> auto& { return shared.keys.items[head(run)]; });
#endif
#if WOOTZ_VALUES
    copy_range<GATHERED_AT_ONCE>(params.first_values, first, int(end - first), [&](int run) -> auto& { return params.values[tile.first + head(run)]; });
#endif
#if WOOTZ_BEGINS
    write_range(params.begins, first, int(end - first), [&](int run) { return i64(tile.first + head(run)); });
#endif
#if WOOTZ_LENGTHS
    // The runs whose next mark is in this tile.
    write_range(params.lengths, first - !REPEATED_ONLY - before.count % MARKS_EACH, int(all.count / MARKS_EACH - before.count / MARKS_EACH), [&](int run) {
        int place = run * MARKS_EACH + (REPEATED_ONLY && before.count % 2 == 0);
        return i64(tile.first + shared.list[place] - (place > 0 ? tile.first + shared.list[place - 1] : before.last) + REPEATED_ONLY);
    });
    if (!REPEATED_ONLY && tile.is_last()) write_range(params.lengths, end - 1, 1, [&](int) { return params.len - i64(all.last); });
#endif
    if (tile.is_last() && threadIdx.x == 0) params.count[0] = end;
}

}  // namespace wootz
