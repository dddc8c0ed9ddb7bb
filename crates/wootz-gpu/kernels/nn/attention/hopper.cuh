// What the Hopper kernels share. A block stays on its multiprocessor and takes tile after tile of
// OWN lines: queries or, if OWNS_KEYS, keys. Each of GROUPS warpgroups has 64 of them, and one more
// warp streams the other side past them by TMA, STEP lines at a time, through a ring of stages.
#pragma once
#include "scores.cuh"

namespace wootz {

#include "hopper/batches.cuh"
#include "hopper/ring.cuh"
#include "warpgroup.cuh"

constexpr int OWN = 64 * GROUPS, WORKING_WARPS = 4 * GROUPS;
constexpr int REGISTERS = 65536 / THREADS / 8 * 8, LOADER_REGISTERS = GROUPS == 3 ? 32 : OWNS_KEYS ? 40 : 24;
constexpr int WORKER_REGISTERS = (REGISTERS * (GROUPS + 1) - LOADER_REGISTERS) / GROUPS;

// Scores are kept in units of ln 2, unless there is a bias, which that might make overflow.
constexpr f32 LOG2_E = 1.4426950408889634f, UNIT = BIASED ? 1 : LOG2_E;

WOOTZ_FN f32 power(f32 x) {
    if constexpr (BIASED) x *= LOG2_E;
#if WOOTZ_SM
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return ::exp2f(x);
#endif
}

// Stands before shared memory that the loader fills and the workers read.
struct Guard {
    PhaseBarrier full, empty;

    WOOTZ_FN void start() { full.start(1), empty.start(WORKING_WARPS); }
    WOOTZ_FN void release() {
        if (warp::lane() == 0) empty.arrive();
    }
};

struct Tile {
    Index batch, head, first;
    // The other side's first line, and the steps from there in each head. There is always one.
    Index start, steps;

    // Long and short causal tiles alternate, so that a run of two is the same work anywhere.
    WOOTZ_FN Tile(const Params& params, u32 number) {
        u32 tiles = params.tiles, layer = number / tiles, place = number % tiles, heads = params.own_heads;
        batch = layer / heads, head = layer % heads;
        first = (place % 2 ? place / 2 : tiles - 1 - place / 2) * OWN;
        Index end = OWNS_KEYS ? Index(params.queries) : WRITES_BIAS ? Index(params.keys) : Head{params}.reach(least(first + OWN, params.queries) - 1);
        start = OWNS_KEYS ? most(least(first - Index(params.causal), end - 1), 0) : 0;
        steps = most((end - start + STEP - 1) / STEP, 1);
    }
};

template <class Work> WOOTZ_FN void for_each_tile(const Params& params, Work work) {
    u32 run = params.run;
    WOOTZ_NO_UNROLL for (u32 number = blockIdx.x * run; number < u32(params.all_tiles); number += (number + 1) & (run - 1) ? 1 : (gridDim.x - 1) * run + 1) {
        work(Tile(params, number));
    }
}

// Where a head is along the third mode of its tensor map.
WOOTZ_FN u32 layer_of(const Item<i64, 2>& steps, u32 batch, u32 head) { return batch * u32(steps[0]) + head * u32(steps[1]); }

// Bit i tells whether dropout keeps the weight in the place of sum i. The lanes that share a quad
// of keys each draw for other queries.
WOOTZ_FN u64 kept_weights(const Head& head, Index own, Index other) {
    u64 kept = 0;
    if constexpr (OWNS_KEYS) {
        int place = warp::lane() / 4 % 4;
        WOOTZ_NO_UNROLL for (int i = 0; i < STEP / 2; i += 4) kept |= u64(head.kept(other + column_of(i + place), (own + row_of(half_of(place))) / 4)) << i;
        u64 mine = 0;
        WOOTZ_UNROLL for (int i = 0; i < 4; ++i) mine |= (warp::shuffle<16>(kept, 4 * i + warp::lane() % 4) >> place & 0x1111111111111111) << i;
        return mine;
    } else {
        int place = warp::lane() % 2;
        WOOTZ_NO_UNROLL for (int i = 0; i < STEP / 2; i += 4) kept |= u64(head.kept(own + row_of(place), (other + column_of(i)) / 4)) << i;
        u64 theirs = warp::shuffle_xor(kept, 1), pairs = 0x3333333333333333;
        return place ? (theirs >> 2 & pairs) | (kept & ~pairs) : (kept & pairs) | (theirs & pairs) << 2;
    }
}

// Makes a warpgroup's products into scores, but for the factor that it returns, which is positive.
// Most steps hide nothing, and leave the scale to the instruction that subtracts the row's origin.
WOOTZ_FN f32 make_scores(Sums<STEP>& sums, const Head& head, Index own, Index other) {
    f32 scale = head.params.scale[0] * UNIT;
    bool sees_all = OWNS_KEYS ? own + 64 <= head.reach(other) : other + STEP <= head.reach(own);
    if (!MASKED && !BIASED && sees_all && scale > 0) return scale;
    WOOTZ_UNROLL for (int i = 0; i < STEP / 2; ++i) {
        Index row = own + row_of(half_of(i)), column = other + column_of(i);
        sums[i] = OWNS_KEYS ? head.score(sums[i], scale, column, row) : head.score(sums[i], scale, row, column);
    }
    return 1;
}

// Writes one of a thread's two rows.
template <class To, int N> WOOTZ_FN void write_row(const To& to, Element* line, Index width, const Pack<f32, N>& sums, int half, f32 factor) {
    WOOTZ_UNROLL for (int i = 0; i < N; i += 4) to.write(line, column_of(i), width, Pack<f32, 2>{{sums[i + 2 * half] * factor, sums[i + 2 * half + 1] * factor}});
}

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
