// The second step of decoding runs. A block takes a tile of the output, marks where runs start in
// it, and spreads each mark to the next. `starts` has the start of every RUNS_EACH-th run.
#include "lists.cuh"
#include "run_lengths.cuh"
#include "segments.cuh"
#include "wootz/block_scan.cuh"

namespace wootz {

struct Shared {
    Staged<Index> runs;
    TileSegments stretches;
    block::ScanStorage<Index, THREADS> scan;
};

WOOTZ_ARRAY_KERNEL(wootz_decode, BLOCKS) {
    Shared& shared = static_shared<Shared>();
    Tile tile = Tile::of(params, blockIdx.x, op::min(params.starts[params.stretches], params.results.len));
    if (tile.count == 0) return;
    WOOTZ_UNROLL for (int group = 0; group < GROUPS; ++group) shared.runs.set_group(group, {});
    shared.stretches.find(params.starts + 1, params.stretches, tile);
    __syncthreads();

    i64 first = tile.first;
    shared.stretches.for_each(params.starts, params.starts + 1, tile, [&](i64 stretch, i64 begin, i64) {
        _Pragma("unroll 7") for (int i = 0; i < RUNS_EACH; ++i) {
            i64 run = stretch * RUNS_EACH + i, end = Lengths{}(begin, run < params.lengths.len ? Lengths::of(params.lengths[run]) : 0);
            if (i64 start = op::max(begin, first); start < op::min(end, first + tile.count)) shared.runs.items[start - first] = Index(run);
            begin = end;
        }
    });
    __syncthreads();

    Item<Index, GROUP> groups[GROUPS];
    WOOTZ_UNROLL for (int group = 0; group < GROUPS; ++group) groups[group] = shared.runs.group(group);
    block::inclusive_scan(shared.scan, reinterpret_cast<Index(&)[ITEMS]>(groups), op::Greatest{});
    WOOTZ_UNROLL for (int group = 0; group < GROUPS; ++group) shared.runs.set_group(group, groups[group]);
    __syncthreads();
    copy_range<GATHERED_AT_ONCE>(params.results, first, tile.count, [&](int i) -> auto& { return params.values[shared.runs.items[i]]; });
}

}  // namespace wootz
