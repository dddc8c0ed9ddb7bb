// Hopper's main loop. A block stays on its multiprocessor and takes tile after tile. Its last four
// warps only fill a ring of stages, running ahead into the next tile, while the others multiply
// and write out. A factor comes by TMA if it has a tensor map, and else through its Loader.

constexpr bool ROWS_MAPPED = RowFactor::BOX_LINES > 0, COLUMNS_MAPPED = ColumnFactor::BOX_LINES > 0;
constexpr bool ANY_MAPPED = ROWS_MAPPED || COLUMNS_MAPPED, ALL_MAPPED = ROWS_MAPPED && COLUMNS_MAPPED;
constexpr bool ANY_COPIED = (!ROWS_MAPPED && RowFactor::ASYNC) || (!COLUMNS_MAPPED && ColumnFactor::ASYNC);
constexpr bool ANY_HELD = (!ROWS_MAPPED && !RowFactor::ASYNC) || (!COLUMNS_MAPPED && !ColumnFactor::ASYNC);
constexpr int MULTIPLIERS_BARRIER = 1, LOADERS_BARRIER = 2;
static_assert(LOADERS == GROUP_THREADS, "one warpgroup loads");

struct MappedParams {
    TensorMap maps[2];
    Params params;
};

struct LoaderTables {
    LineTables lines;
    DepthTables depths;
};

struct Shared {
    Stage stages[STAGES];
    Board board;
    PhaseBarrier full[STAGES], empty[STAGES];
    LineTables output_lines;
};
static_assert(sizeof(Shared) + (ALL_MAPPED ? 0 : sizeof(LoaderTables)) <= Config::SHARED_BYTES, "the host left room for the tile");
static_assert(sizeof(Stage::rows) % 1024 == 0 && sizeof(Stage) % 1024 == 0, "every panel starts where the swizzle does");

#include "prefetch.cuh"
#include "ring.cuh"

// Fills a panel with the boxes of Factor::BOX_LINES lines that make it up, if it has a map.
template <class Factor, int LINES>
WOOTZ_FN void start_panel_copy(Panel<Factor, LINES>& panel, const TensorMap& map, u32 line, u32 depth, u32 batch, PhaseBarrier& barrier) {
    WOOTZ_UNROLL for (int first = 0; first < LINES && Factor::BOX_LINES > 0; first += Factor::BOX_LINES) {
        if constexpr (Factor::K_MAJOR) start_box_copy(panel.at(first, 0), map, depth, line + first, batch, barrier);
        else start_box_copy(panel.at(first, 0), map, line + first, depth, batch, barrier);
    }
}

// What lands in a panel. The copy engine is slow to write zeros, so a box that is a whole depth-major
// panel has no more lines than the factor. The others keep their old bytes, which only sums past the edge see.
template <class Factor, int LINES> WOOTZ_FN u32 landing_bytes(const Params& params, int axis) {
    constexpr bool IS_CUT = Factor::K_MAJOR && Factor::BOX_LINES == LINES && !Factor::SLIDES;
    u32 lines = IS_CUT && params.axes[axis].size < LINES ? params.axes[axis].size : LINES;
    return Factor::BOX_LINES > 0 ? lines * TILE_K * sizeof(Stored) : 0;
}

// Stands in for the Loader of a factor that comes by TMA.
template <bool MAPPED, class Real> struct UnlessMapped : Real { using Real::Real; };
template <class Real> struct UnlessMapped<true, Real> {
    template <class... Any> WOOTZ_FN UnlessMapped(Any&&...) {}
    template <class... Any> WOOTZ_FN void begin(Any&&...) {}
    template <class... Any> WOOTZ_FN void finish(Any&&...) {}
};

WOOTZ_FN void start_mapped_copies(const Params& params, const TensorMap (&maps)[2], const Tile& tile, Index step, Stage& stage, PhaseBarrier& full) {
    u32 depth = (tile.first_step + step) * TILE_K;
    full.arrive_expecting(landing_bytes<RowFactor, TILE_M>(params, ROWS) + landing_bytes<ColumnFactor, TILE_N>(params, COLUMNS));
    start_panel_copy(stage.rows, maps[0], tile.row_tile * TILE_M, depth, tile.batch, full);
    start_panel_copy(stage.columns, maps[1], tile.column_tile * TILE_N, depth, tile.batch, full);
}

// Where boxes take working out, each mapped factor has a leader in a warp of its own.
constexpr bool LEADER_EACH = RowFactor::SLIDES || ColumnFactor::SLIDES || RowFactor::MAPS_STEPS || ColumnFactor::MAPS_STEPS;

template <class Factor, int INPUT, int LINES> struct Leader {
    const u32 first_line;
    WindowCopier<Factor, LINES> windows;

    static WOOTZ_FN bool is_here() { return LEADER_EACH && Factor::BOX_LINES > 0 && threadIdx.x == THREADS + INPUT * WARP_SIZE; }

    WOOTZ_FN Leader(const Params& params, const Tile& tile, u32 line_tile) : first_line(line_tile * LINES), windows(params, first_line, tile.first_step * TILE_K) {}

    WOOTZ_FN void start(const Params& params, const TensorMap& map, const Tile& tile, Index step, Panel<Factor, LINES>& panel, PhaseBarrier& full) {
        if (!is_here()) return;
        full.arrive_expecting(landing_bytes<Factor, LINES>(params, INPUT == 0 ? ROWS : COLUMNS));
        Index depth = (tile.first_step + step) * TILE_K;
        if constexpr (Factor::SLIDES) {
            windows.start(params, panel, map, full);
        } else if constexpr (Factor::MAPS_STEPS) {
            // Such a map holds one step, and its third mode goes through memory 16 bytes at a time.
            u64 offset = tile.origin.of[INPUT] + params.locate(DEPTHS, depth).of[INPUT];
            start_panel_copy(panel, map, first_line, 0, offset / (16 / sizeof(Stored)), full);
        } else {
            start_panel_copy(panel, map, first_line, depth, tile.batch, full);
        }
    }
};
using RowLeader = Leader<RowFactor, 0, TILE_M>;
using ColumnLeader = Leader<ColumnFactor, 1, TILE_N>;

WOOTZ_FN void load_tiles(const Params& params, const TensorMap (&maps)[2], Shared& shared) {
    bool is_leader = !LEADER_EACH && threadIdx.x == THREADS;
    if (ALL_MAPPED && !is_leader && !RowLeader::is_here() && !ColumnLeader::is_here()) return;
    LoaderTables& tables = *reinterpret_cast<LoaderTables*>(&shared + 1);
    Ring ring;
    WOOTZ_NO_UNROLL for (u32 number = blockIdx.x; number < params.settings[TILES]; number += gridDim.x) {
        Tile tile(params, number);
        if constexpr (!ALL_MAPPED) {
            group_barrier<LOADERS_BARRIER, LOADERS>();
            tile.fill_lines<LOADERS>(params, tables.lines);
            tile.fill_depths(params, tables.depths, 0);
            group_barrier<LOADERS_BARRIER, LOADERS>();
        }
        UnlessMapped<ROWS_MAPPED, Loader<RowFactor, 0, TILE_M>> rows(params, tables.lines.rows, 0);
        UnlessMapped<COLUMNS_MAPPED, Loader<ColumnFactor, 1, TILE_N>> columns(params, tables.lines.columns, tile.origin.of[1]);
        RowLeader row_leader(params, tile, tile.row_tile);
        ColumnLeader column_leader(params, tile, tile.column_tile);

        WOOTZ_NO_UNROLL for (u32 step = 0; step < tile.steps; ++step, ring.advance()) {
            if (!ALL_MAPPED && step > 0 && step % TABLE_STEPS == 0) {
                tile.fill_depths(params, tables.depths, step);
                group_barrier<LOADERS_BARRIER, LOADERS>();
            }
            Stage& stage = shared.stages[ring.stage];
            PhaseBarrier& full = shared.full[ring.stage];
            shared.empty[ring.stage].await(ring.parity ^ 1);
            if (ANY_MAPPED && is_leader) start_mapped_copies(params, maps, tile, step, stage, full);
            row_leader.start(params, maps[0], tile, step, stage.rows, full);
            column_leader.start(params, maps[1], tile, step, stage.columns, full);
            int first_depth = step % (2 * TABLE_STEPS) * TILE_K;
            rows.begin(stage.rows, tables.depths[0] + first_depth);
            columns.begin(stage.columns, tables.depths[1] + first_depth);
            if constexpr (ANY_COPIED) full.arrive_after_copies();
            if constexpr (ANY_HELD) {
                rows.finish(params, stage.rows);
                columns.finish(params, stage.columns);
                full.arrive();
            }
        }
    }
    // A thread may not exit before its last arrivals have been made.
    commit_copies();
    await_copies<0>();
}

WOOTZ_FN void multiply_tiles(const Params& params, Shared& shared) {
    auto barrier = [] { group_barrier<MULTIPLIERS_BARRIER, THREADS>(); };
    auto release = [&](int stage) {
        if (warp::lane() == 0) shared.empty[stage].arrive();
    };
    Ring ring;
    WOOTZ_NO_UNROLL for (u32 number = blockIdx.x; number < params.settings[TILES]; number += gridDim.x) {
        Tile tile(params, number);
        Core core;
        int previous = 0;
        WOOTZ_NO_UNROLL for (u32 step = 0; step < tile.steps; ++step, ring.advance()) {
            shared.full[ring.stage].await(ring.parity);
            if constexpr (!ALL_MAPPED) fence_for_async_units();
            core.start(shared.stages[ring.stage], step == 0);
            prefetch_inputs(params, tile, step);
            core.await<1>();
            if (step > 0) release(previous);
            previous = ring.stage;
        }
        // The tensor cores are still busy with the last step.
        barrier();
        tile.fill_lines<THREADS>(params, shared.output_lines);
        core.await<0>();
        core.settle();
        release(previous);
        write_tile(params, core, shared.board, shared.output_lines, barrier);
    }
}

WOOTZ_KERNEL(THREADS + LOADERS, 1) wootz_hopper(WOOTZ_PARAMETER MappedParams all) {
    Shared& shared = shared_memory<Shared>();
    if (threadIdx.x < STAGES) {
        shared.full[threadIdx.x].start((LEADER_EACH ? ROWS_MAPPED + COLUMNS_MAPPED : ANY_MAPPED) + (ANY_COPIED + ANY_HELD) * LOADERS);
        shared.empty[threadIdx.x].start(THREADS / WARP_SIZE);
        fence_for_async_units();
    }
    await_turn();
    __syncthreads();
    if (warp::Gathered<int>(threadIdx.x / GROUP_THREADS)[0] == THREADS / GROUP_THREADS) {
        set_registers<Config::REGISTERS, Config::LOADER_REGISTERS>();
        load_tiles(all.params, all.maps, shared);
    } else {
        set_registers<Config::REGISTERS, Config::MULTIPLIER_REGISTERS>();
        multiply_tiles(all.params, shared);
    }
}
