// The core for Hopper's tensor cores (PTX ISA, "Asynchronous Warpgroup Level Matrix
// Multiply-Accumulate"). Four warps multiply 64 rows straight from the panels, in the background.
//
// The instruction names every register of its sums, so the host writes it, as the macro
// WOOTZ_WGMMA(sums, rows, columns, accumulate). It also defines Sum.

#include "batches.cuh"

struct Core {
    static constexpr int SLICE_K = 32 / sizeof(Stored), SLICES = TILE_K / SLICE_K;
    static constexpr int GROUPS_N = Config::SHARES_N, ATOMS_M = TILE_M / Config::SHARES_M / 64, WIDTH = TILE_N / GROUPS_N;
    static constexpr int BAND_ROWS = 32, BANDS = TILE_M / BAND_ROWS;
    static_assert(Config::SHARES_M * GROUPS_N * GROUP_THREADS == THREADS && WIDTH % 16 == 0 && WIDTH <= 256, "groups cover the tile");
    static_assert(sizeof(Stored) == 2 || (RowFactor::K_MAJOR && ColumnFactor::K_MAJOR), "only 16-bit panels can be read across");

    // Lane 4 * g + t of warp w has, as sum 4 * j + r, row 16 * w + g + 8 * (r / 2) and column
    // 8 * j + 2 * t + r % 2.
    Sum sums[ATOMS_M][WIDTH / 2];

    // As a value that the compiler knows to be the same in all lanes.
    const int group = warp::Gathered<int>(threadIdx.x / GROUP_THREADS)[0];

    WOOTZ_FN int first_row() const { return group / GROUPS_N * ATOMS_M * 64; }
    WOOTZ_FN int first_column() const { return group % GROUPS_N * WIDTH; }

    template <class Lines> static WOOTZ_FN u64 describe(Lines& panel, int line) {
        return describe_panel<Lines::SPAN, Lines::K_MAJOR ? 16 : TILE_K * Lines::SPAN>(shared_address(panel.items) + Lines::span_offset(line, 0));
    }

    // Starts one step's products as one batch. The first step overwrites the sums.
    WOOTZ_FN void start(Stage& stage, bool is_first) {
        u64 rows = describe(stage.rows, first_row()), columns = describe(stage.columns, first_column());
        open_batch();
        WOOTZ_UNROLL for (int slice = 0; slice < SLICES; ++slice) {
            WOOTZ_UNROLL for (int i = 0; i < ATOMS_M; ++i) {
                int k = slice * SLICE_K;
                issue(sums[i], rows + stage.rows.span_offset(64 * i, k) / 16, columns + stage.columns.span_offset(0, k) / 16, slice > 0 || !is_first);
            }
        }
        close_batch();
    }

#if defined(WOOTZ_EMULATOR)
    // A product happens only when it is waited for, so that a panel freed too early shows.
    struct Product { Sum* sums; u64 rows, columns; bool accumulate; };
    static constexpr int BATCH_SIZE = SLICES * ATOMS_M;
    Product queue[2 * BATCH_SIZE];
    int issued = 0, done = 0;

    template <class Factor> static Sum element(const u8* shared, u64 descriptor, u32 line, u32 k) {
        u32 start = (descriptor & 0x3fff) * 16, across = (descriptor >> 16 & 0x3fff) * 16, eights = (descriptor >> 32 & 0x3fff) * 16;
        u32 span = 256 >> (descriptor >> 62), size = sizeof(Stored);
        u32 offset = Factor::K_MAJOR ? line / 8 * eights + line % 8 * span + k * size : line * size / span * across + line * size % span + k / 8 * eights + k % 8 * span;
        Stored value = *reinterpret_cast<const Stored*>(shared + swizzled(start + offset, span));
        return is_same<Stored, f32> ? Sum(bit_cast<f32>(bit_cast<u32>(convert<f32>(value)) & 0xffffe000u)) : convert<Sum>(value);
    }

    static void twin(const Product& product) {
        const u8* shared = &shared_memory<u8>();
        int row = threadIdx.x % GROUP_THREADS / 32 * 16 + warp::lane() / 4, column = warp::lane() % 4 * 2;
        for (int i = 0; i < WIDTH / 2 && !product.accumulate; ++i) product.sums[i] = 0;
        for (int k = 0; k < SLICE_K; ++k) {
            Sum upper = element<RowFactor>(shared, product.rows, row, k), lower = element<RowFactor>(shared, product.rows, row + 8, k);
            for (int i = 0; i < WIDTH / 4; ++i) {
                Sum other = element<ColumnFactor>(shared, product.columns, column + i / 2 * 8 + i % 2, k);
                product.sums[i / 2 * 4 + i % 2] += upper * other;
                product.sums[i / 2 * 4 + i % 2 + 2] += lower * other;
            }
        }
    }

    void issue(Sum* to, u64 rows, u64 columns, bool accumulate) { queue[issued++ % (2 * BATCH_SIZE)] = {to, rows, columns, accumulate}; }
    template <int PENDING> void await() {
        while (done < issued - PENDING * BATCH_SIZE) twin(queue[done++ % (2 * BATCH_SIZE)]);
        // The lanes of a warp leave the real wait together.
        warp::Gathered<int>(0);
    }
    void settle() {}
#else
    WOOTZ_FN void issue(Sum (&to)[WIDTH / 2], u64 rows, u64 columns, bool accumulate) { WOOTZ_WGMMA(to, rows, columns, int(accumulate)); }

    template <int PENDING> WOOTZ_FN void await() { await_batches<PENDING>(); }

    // Keeps the compiler from reading the sums before the last wait.
    WOOTZ_FN void settle() {
        WOOTZ_UNROLL for (int i = 0; i < ATOMS_M; ++i) {
            WOOTZ_UNROLL for (int r = 0; r < WIDTH / 2; ++r) pin(sums[i][r]);
        }
    }
#endif
};

// As in tile.cuh. Here a band belongs to two warps, and the others have nothing to hand over.
template <int COUNT, class Put> WOOTZ_FN void unload_bands(const Core& core, int first, Put put) {
    WOOTZ_UNROLL for (int i = 0; i < Core::ATOMS_M; ++i) {
        u32 top = core.first_row() + 64 * i + threadIdx.x % GROUP_THREADS / 32 * 16 - first * Core::BAND_ROWS;
        if (COUNT < Core::BANDS && top >= COUNT * Core::BAND_ROWS) continue;
        WOOTZ_UNROLL for (int r = 0; r < Core::WIDTH / 2; r += 2) {
            Pack<Number, 2> pair = {{Number(core.sums[i][r]), Number(core.sums[i][r + 1])}};
            put(top + warp::lane() / 4 + r % 4 * 4, core.first_column() + r / 4 * 8 + warp::lane() % 4 * 2, pair);
        }
    }
}
