// Finds the first segment that is out of order or out of bounds, and counts the items in segments.
#include "look_back.cuh"

namespace wootz {

struct Verdict {
    // All ones, which is also -1, if there is no fault.
    u64 first_fault, items;
    static WOOTZ_FN Verdict neutral() { return {~u64(0), 0}; }
    WOOTZ_FN Verdict operator()(Verdict a, Verdict b) const { return {op::min(a.first_fault, b.first_fault), a.items + b.items}; }
};

WOOTZ_ARRAY_KERNEL(wootz_check_segments, BLOCKS) {
    Tile tile = take_tile(params);
    Verdict mine = Verdict::neutral();
    share<TILE>(tile.count, [&](int i) {
        // A negative offset becomes larger than any length. The previous end is its own segment's concern.
        u64 segment = tile.first + i, begin = u64(params.begins[segment]), end = u64(params.ends[segment]);
        u64 previous_end = segment > 0 ? u64(params.ends[segment - 1]) : 0;
        bool is_sound = previous_end <= begin && begin <= end && end <= u64(params.items);
        mine = Verdict{}(mine, {is_sound ? ~u64(0) : segment, end - begin});
    });
    TileScan<Verdict> scan(params, tile, mine);
    if (params.link == TOTALS) return;
    Verdict all = Verdict{}(scan.before_tile(params, tile), scan.total);
    if (tile.is_last() && threadIdx.x == 0) params.count[0] = i64(all.first_fault), params.count[1] = i64(all.items);
}

}  // namespace wootz
