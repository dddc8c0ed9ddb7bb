// The first step of decoding runs: where in the output each thread's ITEMS runs start.
#include "look_back.cuh"
#include "run_lengths.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_run_starts, BLOCKS) {
    auto& lengths = static_shared<Staged<decltype(Params::lengths)::T>>();
    Tile tile = take_tile(params);
    lengths.start_loading(params.lengths, tile);
    await_tiles();
    i64 mine = 0;
    lengths.for_each(tile, [&](int, auto length) { mine = Lengths{}(mine, Lengths::of(length)); });
    TileScan<Lengths> scan(params, tile, mine);
    if (params.link == TOTALS) return;
    i64 before = scan.before_tile(params, tile), *starts = params.starts + i64(tile.number) * THREADS;
    starts[threadIdx.x] = Lengths{}(before, scan.before_thread);
    if (tile.is_last() && threadIdx.x == 0) params.count[0] = starts[THREADS] = Lengths{}(before, scan.total);
}

}  // namespace wootz
