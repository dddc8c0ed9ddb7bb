// A block's tile of the matrix engine: where its rows, columns and depths lie in the operands.
//
// Rows (M) belong to input 0 and columns (N) to input 1, and the output is contiguous along the
// columns. Where two operands want different modes to be fastest, the tile is a box over two
// axes: position p is at (p % BOX, p / BOX) of the box, so each gets a run of its own mode.
//
// The host defines Config, Stored (the factors' type in shared memory), the factors RowFactor and
// ColumnFactor, and the expression Epilogue.

// The threads that multiply, and those that load: the same ones, except in hopper.cuh.
constexpr int THREADS = Config::THREADS, LOADERS = Config::LOADERS, STAGES = Config::STAGES;
constexpr int TILE_M = Config::TILE_M, TILE_N = Config::TILE_N, TILE_K = Config::TILE_K;

constexpr int BATCH = 0, ROWS = 1, COLUMNS_OF_FACTOR = 2, COLUMNS = 3, DEPTHS_OF_ROWS = 4, DEPTHS = 5;
constexpr int ROW_TILES = 0, COLUMN_TILES = 1, BAND = 2, STEPS = 3, SPLIT_STEPS = 4, SPLIT_STRIDE = 5, TILES = 6;

// In place of an offset: past the edge of the problem.
constexpr Index OUTSIDE = lowest_integer<Index>;

// The depths of this many steps are worked out at a time, about one for each thread.
constexpr int TABLE_STEPS = Config::TABLE_STEPS;

// Past the edge, the output's offset is OUTSIDE. The rows' offsets include the batch's.
struct LineTables {
    Offsets rows[TILE_M], columns[TILE_N];
};

// For each factor, two tables in turn. Past the edge they hold OUTSIDE. The coordinates of
// those that have bounds follow.
constexpr int TABLE_LENGTH = 2 * TABLE_STEPS * TILE_K;
using DepthTables = Index[2 + BOUNDED<0> + BOUNDED<1>][TABLE_LENGTH];
template <int FACTOR> constexpr int COORDINATE_TABLE = 2 + (FACTOR == 1 && BOUNDED<0>);

// The offsets of one position of a tile over the axis `second` and, if BOX > 1, the one before it.
template <int BOX, int LENGTH> WOOTZ_FN Offsets locate_in_tile(const Params& params, int second, Index tile, int position) {
    Offsets at = {};
    bool inside = true;
    if constexpr (BOX > 1) {
        // Tiles go a short way along the first axis and then all along the second, so that the
        // other parts of any line that a tile touches are touched while it is in L2.
        constexpr int GROUP = 8;
        Index size = params.axes[second - 1].size, boxes = (size + BOX - 1) / BOX;
        Index others = (params.axes[second].size + LENGTH / BOX - 1) / (LENGTH / BOX);
        Index first = tile / others / GROUP * GROUP, width = boxes - first < GROUP ? boxes - first : GROUP;
        tile -= first * others;
        Index index = (first + tile % width) * BOX + position % BOX;
        at = params.locate(second - 1, index);
        inside = index < size;
        tile /= width;
    }
    Index index = tile * (LENGTH / BOX) + position / BOX;
    at = at + params.locate(second, index);
    if (!inside || index >= params.axes[second].size) at.of[OUTPUT] = OUTSIDE;
    return at;
}

// Where pack number `pack` starts, when packs of WIDTH run along a box's second axis. The pack's
// elements are BOX positions apart, and the next pack carries on along that axis.
template <int BOX, int LENGTH, int WIDTH> WOOTZ_FN int pack_position(int pack) {
    constexpr int PACKS_IN_RUN = LENGTH / BOX / WIDTH;
    static_assert(PACKS_IN_RUN * BOX * WIDTH == LENGTH, "whole packs fill the box");
    if constexpr (BOX == 1) return pack * WIDTH;
    else return pack / PACKS_IN_RUN + pack % PACKS_IN_RUN * WIDTH * BOX;
}

struct Tile {
    u32 row_tile, column_tile, batch;
    Offsets origin;
    Index first_step, steps;

    // Blocks go down a band of row tiles, then across, so that those running together share
    // their operands in L2. Splits of K, and then batches, come last.
    WOOTZ_FN Tile(const Params& params, u32 number) {
        u32 row_tiles = params.settings[ROW_TILES], column_tiles = params.settings[COLUMN_TILES], band = params.settings[BAND];
        u32 tile = number % (row_tiles * column_tiles), layer = number / (row_tiles * column_tiles);
        u32 band_start = tile / (band * column_tiles) * band, in_band = tile - band_start * column_tiles;
        u32 height = row_tiles - band_start < band ? row_tiles - band_start : band;
        row_tile = band_start + in_band % height;
        column_tile = in_band / height;

        u32 batches = params.axes[BATCH].size;
        Index split = layer / batches;
        batch = layer % batches;
        origin = params.locate(BATCH, batch);
        origin.of[OUTPUT] += split * params.settings[SPLIT_STRIDE];
        first_step = split * params.settings[SPLIT_STEPS];
        steps = params.settings[STEPS] - first_step;
        if (steps > params.settings[SPLIT_STEPS]) steps = params.settings[SPLIT_STEPS];
    }

    template <int FILLERS> WOOTZ_FN void fill_lines(const Params& params, LineTables& tables) const {
        WOOTZ_NO_UNROLL for (int i = threadIdx.x % FILLERS; i < TILE_M + TILE_N; i += FILLERS) {
            if (i < TILE_M) {
                Offsets at = locate_in_tile<1, TILE_M>(params, ROWS, row_tile, i);
                tables.rows[i] = at + origin;
                if (at.of[OUTPUT] == OUTSIDE) tables.rows[i].of[OUTPUT] = OUTSIDE;
            } else {
                tables.columns[i - TILE_M] = locate_in_tile<Config::COLUMN_BOX, TILE_N>(params, COLUMNS, column_tile, i - TILE_M);
            }
        }
    }

    // Fills the table whose first step is `step`, counted from this block's first.
    WOOTZ_FN void fill_depths(const Params& params, DepthTables& depths, Index step) const {
        int start = step % (2 * TABLE_STEPS) * TILE_K;
        WOOTZ_NO_UNROLL for (int i = threadIdx.x % LOADERS; i < TABLE_STEPS * TILE_K && step + i / TILE_K < steps; i += LOADERS) {
            Offsets at = locate_in_tile<Config::DEPTH_BOX, TILE_K>(params, DEPTHS, first_step + step + i / TILE_K, i % TILE_K);
            WOOTZ_UNROLL for (int input = 0; input < 2; ++input) {
                depths[input][start + i] = at.of[OUTPUT] == OUTSIDE ? OUTSIDE : at.of[input];
            }
            if constexpr (BOUNDED<0>) depths[COORDINATE_TABLE<0>][start + i] = params.bounds[0].origin + at.of[COORDINATES<0>];
            if constexpr (BOUNDED<1>) depths[COORDINATE_TABLE<1>][start + i] = params.bounds[1].origin + at.of[COORDINATES<1>];
        }
    }
};

#include "hopper/swizzle.cuh"

// One step of one factor in shared memory: LINES rows or columns, by TILE_K. Either its runs are
// padded to PITCH, or they are cut to SPAN bytes and swizzled, as Hopper's hardware wants them.
template <class Factor, int LINES> struct alignas(16) Panel {
    static constexpr bool K_MAJOR = Factor::K_MAJOR;
    static constexpr int PITCH = Factor::PITCH, SPAN = Factor::SPAN;
    Stored items[(K_MAJOR ? LINES : TILE_K) * PITCH];

    // In bytes, before the swizzle.
    static WOOTZ_FN u32 span_offset(u32 line, u32 k) {
        if constexpr (K_MAJOR) return line * SPAN + k * sizeof(Stored);
        else return (line * u32(sizeof(Stored)) / SPAN * TILE_K + k) * SPAN + line * u32(sizeof(Stored)) % SPAN;
    }

    WOOTZ_FN Stored* at(int line, int k) {
        if constexpr (SPAN == 0) return items + (K_MAJOR ? line * PITCH + k : k * PITCH + line);
        else return reinterpret_cast<Stored*>(reinterpret_cast<u8*>(items) + swizzled(span_offset(line, k), SPAN));
    }
};

struct Stage {
    Panel<RowFactor, TILE_M> rows;
    Panel<ColumnFactor, TILE_N> columns;
};

// Calls `put(row, column, pack of sums along the row)` for COUNT bands of a core from `first` on,
// with rows counted from there.
template <int COUNT, class Core, class Put> WOOTZ_FN void unload_bands(const Core& core, int first, Put put) {
    WOOTZ_UNROLL for (int band = 0; band < COUNT; ++band) {
        core.unload(first + band, [&](int row, int column, const auto& sums) { put(band * Core::BAND_ROWS + row, column, sums); });
    }
}
