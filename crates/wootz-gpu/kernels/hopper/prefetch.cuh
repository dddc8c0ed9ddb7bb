// Asks for what a tile's epilogue will read, such as a residual, to be brought into L2. The tensor
// cores stand still during the epilogue, so it should not wait for device memory.

// In columns: one line of 16-bit elements.
constexpr int PREFETCHED_RUN = 64;
// So many steps before its tile's end, a prefetch is done in time and not yet evicted.
constexpr u32 PREFETCH_STEPS = 6;

// Stands in for a Place.
struct Prefetcher {
    const Params& params;
    Offsets at;

    template <int INPUT, class T, int N, Access ACCESS> WOOTZ_FN Pack<T, N> read() const {
#if WOOTZ_SM
        if constexpr (ACCESS == Access::Packed && !(Config::SAME_IN_EVERY_ROW >> INPUT & 1)) {
            asm volatile("prefetch.global.L2 [%0];" ::"l"(static_cast<const T*>(params.inputs[INPUT]) + at.of[INPUT]));
        }
#endif
        return {};
    }
};

WOOTZ_FN void prefetch_inputs(const Params& params, const Tile& tile, u32 step) {
    constexpr int RUNS = divided_up<TILE_N, PREFETCHED_RUN>;
    if (Config::COLUMN_BOX > 1 || step != (tile.steps > PREFETCH_STEPS ? tile.steps - PREFETCH_STEPS : 0)) return;
    WOOTZ_UNROLL for (int first = 0; first < TILE_M * RUNS; first += THREADS) {
        int run = first + threadIdx.x;
        Offsets row = locate_in_tile<1, TILE_M>(params, ROWS, tile.row_tile, run / RUNS);
        Offsets column = locate_in_tile<1, TILE_N>(params, COLUMNS, tile.column_tile, run % RUNS * PREFETCHED_RUN);
        if (run < TILE_M * RUNS && row.of[OUTPUT] != OUTSIDE && column.of[OUTPUT] != OUTSIDE) Epilogue::load(params, Prefetcher{params, tile.origin + row + column});
    }
}
