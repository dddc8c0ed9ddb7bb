// The matrix engine's main loop. While one stage of shared memory is multiplied, the other
// STAGES - 1 are being filled, and each slice's fragments are loaded one slice ahead.

struct Shared {
    union {
        Stage stages[STAGES];
        Board board;
    };
    LineTables lines;
    DepthTables depths;
};
static_assert(TABLE_STEPS >= STAGES, "the pipeline fills from the first table");
static_assert(sizeof(Shared) <= Config::SHARED_BYTES, "the host left room for the tile");

WOOTZ_KERNEL(THREADS, Config::BLOCKS) wootz_matrix(WOOTZ_PARAMETER Params params) {
    Shared& shared = shared_memory<Shared>();
    Tile tile(params, blockIdx.x);
    tile.fill_lines<THREADS>(params, shared.lines);
    tile.fill_depths(params, shared.depths, 0);
    await_turn();
    __syncthreads();

    Loader<RowFactor, 0, TILE_M> row_loader(params, shared.lines.rows, 0);
    Loader<ColumnFactor, 1, TILE_N> column_loader(params, shared.lines.columns, tile.origin.of[1]);
    auto begin_step = [&](Stage& stage, int table_step) {
        row_loader.begin(stage.rows, shared.depths[0] + table_step * TILE_K);
        column_loader.begin(stage.columns, shared.depths[1] + table_step * TILE_K);
    };
    auto finish_step = [&](Stage& stage) {
        row_loader.finish(params, stage.rows);
        column_loader.finish(params, stage.columns);
    };

    WOOTZ_NO_UNROLL for (int step = 0; step < STAGES - 1; ++step) {
        if (step < tile.steps) {
            begin_step(shared.stages[step], step);
            finish_step(shared.stages[step]);
        }
        commit_copies();
    }
    await_copies<STAGES - 2>();
    __syncthreads();

    Core core;
    Core::Fragments fragments = Core::load(shared.stages[0], 0);
    int reading = 0, filling = STAGES - 1, table_step = STAGES - 1;
    auto begin_ahead = [&](Index ahead) {
        if (ahead < tile.steps) {
            begin_step(shared.stages[filling], table_step);
            ++table_step;
            if (table_step == TABLE_STEPS || table_step == 2 * TABLE_STEPS) tile.fill_depths(params, shared.depths, ahead + 1);
            if (table_step == 2 * TABLE_STEPS) table_step = 0;
        }
        commit_copies();
    };
    // Registers are refilled as soon as they are stored, so that their loads have a whole step to land.
    constexpr bool BEGINS_EARLY = !RowFactor::ASYNC && !ColumnFactor::ASYNC;
    if (BEGINS_EARLY) begin_ahead(STAGES - 1);
    WOOTZ_NO_UNROLL for (Index ahead = STAGES - 1; ahead < tile.steps + STAGES - 1; ++ahead) {
        if (!BEGINS_EARLY) begin_ahead(ahead);
        WOOTZ_UNROLL for (int slice = 0; slice < Core::SLICES; ++slice) {
            if (slice == Core::SLICES - 1) {
                // Every thread has its last fragments by now, so the stage is free after the barrier.
                if (ahead < tile.steps) finish_step(shared.stages[filling]);
                await_copies<STAGES - 2>();
                __syncthreads();
                filling = reading;
                reading = reading == STAGES - 1 ? 0 : reading + 1;
                if (BEGINS_EARLY) begin_ahead(ahead + 1);
            }
            Core::Fragments next = Core::load(shared.stages[reading], (slice + 1) % Core::SLICES);
            core.multiply(fragments);
            fragments = next;
        }
    }
    __syncthreads();
    write_tile(params, core, shared.board, shared.lines, [] { __syncthreads(); });
}
