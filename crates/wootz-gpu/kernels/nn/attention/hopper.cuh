// What the Hopper kernels share. A block stays on its multiprocessor and takes tile after tile, and
// one more warp streams the other side past its warpgroups by TMA, through a ring of stages.
#pragma once
#include "fragments.cuh"

namespace wootz {

#include "hopper/batches.cuh"
#include "hopper/ring.cuh"
#include "warpgroup.cuh"

constexpr int GROUPS = OWN / 64, WORKING_WARPS = 4 * GROUPS;
constexpr int REGISTERS = 65536 / THREADS / 8 * 8, LOADER_REGISTERS = GROUPS == 3 ? 32 : OWNS_KEYS ? 40 : 24;
constexpr int WORKER_REGISTERS = (REGISTERS * (GROUPS + 1) - LOADER_REGISTERS) / GROUPS;

// Stands before shared memory that the loader fills and the workers read. An arrival orders only its
// own thread's accesses, so every lane arrives where lanes touch that memory without TMA or wgmma.
template <int LANES = 1> struct Guard {
    PhaseBarrier full, empty;

    WOOTZ_FN void start() { full.start(LANES), empty.start(LANES * WORKING_WARPS); }
    WOOTZ_FN void release() {
        if (warp::lane() < LANES) empty.arrive();
    }
};

template <class Work> WOOTZ_FN void for_each_tile(const Params& params, Work work) {
    u32 run = params.run;
    WOOTZ_NO_UNROLL for (u32 number = blockIdx.x * run; number < u32(params.all_tiles); number += (number + 1) & (run - 1) ? 1 : (gridDim.x - 1) * run + 1) {
        work(Tile(params, number));
    }
}

template <int LINES, int WIDTH> WOOTZ_FN void start_filling(Sheet<LINES, WIDTH>& sheet, const TensorMap& map, u32 line, u32 layer, PhaseBarrier& full) {
    WOOTZ_UNROLL for (int feature = 0; feature < WIDTH; feature += sheet.FEATURES) start_box_copy(sheet.bytes + sheet.offset(0, feature), map, feature, line, layer, full);
}

// Where a head is along the third mode of its tensor map.
WOOTZ_FN u32 layer_of(const Item<i64, 2>& steps, u32 batch, u32 head) { return batch * u32(steps[0]) + head * u32(steps[1]); }

// `load` runs in one warp, and `work(group)` in the warpgroups.
template <class Load, class Work> WOOTZ_FN void divide_roles(Load load, Work work) {
    fence_for_async_units();
    __syncthreads();
    int group = warp::Gathered<int>(threadIdx.x / GROUP_THREADS)[0];
    if (group == GROUPS) {
        set_registers<REGISTERS, LOADER_REGISTERS>();
        if (warp::index() == WORKING_WARPS) load();
    } else {
        set_registers<REGISTERS, WORKER_REGISTERS>();
        work(group);
    }
}

}  // namespace wootz
