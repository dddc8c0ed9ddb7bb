// Depthwise convolutions over two axes, in every direction. A thread keeps one pack of channels,
// with all their taps in registers, and takes tile after tile of positions. A tile is a part of the
// output, or for the weights' gradient a part of input 1. Its patch is what it meets of input 0.
//
// The host defines Config, Down and Across (one for each axis), Factor, the expression Epilogue, and
// WOOTZ_SUMS_TAPS, which is 1 for the weights' gradient.

constexpr int CHANNELS = 0, TILES = 1, ROWS = 2, COLUMNS = 3, TAPS = 4;
constexpr int LANE_BITS = 0, CHANNEL_BLOCKS = 1, SPLITS = 2, SPLIT_STRIDE = 3;
constexpr int THREADS = Config::THREADS, WIDTH = Config::WIDTH, TAP_COUNT = Down::TAPS * Across::TAPS;

using Numbers = Pack<Number, WIDTH>;

// One axis of a tile and of its patch.
template <class Side, int AXIS> struct Span {
    // A data gradient's tile starts on a whole stride, and looks this far back.
    static constexpr int BEHIND = (Side::TAPS - 1) / Side::STRIDE;
    static constexpr int PATCH = Config::SCATTERS ? Side::TILE / Side::STRIDE + BEHIND : (Side::TILE - 1) * Side::STRIDE + Side::TAPS;
    Index patch_start, tile_start, patch_size, tile_size;

    WOOTZ_FN Span(const Params& params, Index tile) {
        const Index* settings = params.settings + 4 * (AXIS - 1);
        patch_start = settings[0] + (Config::SCATTERS ? tile * (Side::TILE / Side::STRIDE) - BEHIND : tile * Side::TILE * Side::STRIDE);
        tile_start = settings[1] + tile * Side::TILE;
        patch_size = settings[2], tile_size = settings[3];
    }

    // Which tap joins these two, if it is from 0 to Side::TAPS.
    static WOOTZ_FN int tap(int in_patch, int in_tile) { return Config::SCATTERS ? in_tile - (in_patch - BEHIND) * Side::STRIDE : in_patch - in_tile * Side::STRIDE; }
    WOOTZ_FN bool patch_has(int i) const { return patch_start + i >= 0 && patch_start + i < patch_size; }
    WOOTZ_FN bool tile_has(int i) const { return tile_start + i >= 0 && tile_start + i < tile_size; }
};
using Rows = Span<Down, ROWS>;
using Columns = Span<Across, COLUMNS>;

template <int INPUT> WOOTZ_FN auto load_if(bool inside, const Params& params, const Offsets& at) {
    typename WordsOf<sizeof(Factor) * WIDTH>::Type words = {};
    if (inside) words = load_words<WIDTH>(static_cast<const Factor*>(params.inputs[INPUT]) + at.of[INPUT]);
    return words;
}
template <class Words> WOOTZ_FN Numbers as_numbers(const Words& words) { return convert_pack<Number>(bit_cast<Pack<Factor, WIDTH>>(words)); }

WOOTZ_FN void do_tile(const Params& params, const Offsets& channel, Index number, Numbers (&taps)[TAP_COUNT]) {
    // The tiles' three modes, a step down and a step across. Fixed places need no loads.
    const Digit* digits = params.digits + 1;
    Index line = digits[0].quotient(number), image = digits[1].quotient(line);
    Rows rows(params, line - image * digits[1].extent);
    Columns columns(params, number - line * digits[0].extent);
    auto at = [&](Index row, Index column) {
        Offsets offsets = channel;
        offsets.advance(digits[2].strides, image);
        offsets.advance(digits[3].strides, row);
        offsets.advance(digits[4].strides, column);
        return offsets;
    };

    // All the loads start before any is used.
    decltype(load_if<0>(true, params, channel)) patch[Rows::PATCH][Columns::PATCH];
    WOOTZ_UNROLL for (int p = 0; p < Rows::PATCH; ++p) {
        WOOTZ_UNROLL for (int q = 0; q < Columns::PATCH; ++q) {
            patch[p][q] = load_if<0>(rows.patch_has(p) & columns.patch_has(q), params, at(rows.patch_start + p, columns.patch_start + q));
        }
    }
    auto each_in_tile = [&](auto visit) {
        WOOTZ_UNROLL for (int i = 0; i < Down::TILE; ++i) {
            WOOTZ_UNROLL for (int j = 0; j < Across::TILE; ++j) visit(i, j, rows.tile_has(i) & columns.tile_has(j), at(rows.tile_start + i, columns.tile_start + j));
        }
    };
    Numbers tile[Down::TILE][Across::TILE] = {};
    if constexpr (WOOTZ_SUMS_TAPS) each_in_tile([&](int i, int j, bool inside, const Offsets& offsets) { tile[i][j] = as_numbers(load_if<1>(inside, params, offsets)); });

    WOOTZ_UNROLL for (int place = 0; place < Rows::PATCH * Columns::PATCH; ++place) {
        int p = place / Columns::PATCH, q = place % Columns::PATCH;
        Numbers values = as_numbers(patch[p][q]);
        WOOTZ_UNROLL for (int other = 0; other < Down::TILE * Across::TILE; ++other) {
            int i = other / Across::TILE, j = other % Across::TILE, down = Rows::tap(p, i), across = Columns::tap(q, j);
            if (down < 0 || down >= Down::TAPS || across < 0 || across >= Across::TAPS) continue;
            Numbers& tap = taps[down * Across::TAPS + across];
            WOOTZ_UNROLL for (int w = 0; w < WIDTH; ++w) {
                if constexpr (WOOTZ_SUMS_TAPS) tap[w] += values[w] * tile[i][j][w];
                else tile[i][j][w] += values[w] * tap[w];
            }
        }
    }
#if !WOOTZ_SUMS_TAPS
    each_in_tile([&](int i, int j, bool inside, const Offsets& offsets) {
        Place place{params, offsets, CHANNELS};
        if (inside) place.write<Config::OUTPUT_ACCESS>(evaluate<Epilogue>(params, Epilogue::load(params, place), tile[i][j]));
    });
#endif
}

WOOTZ_KERNEL(THREADS, Config::BLOCKS) wootz_depthwise(WOOTZ_PARAMETER Params params) {
    await_turn();
    int bits = params.settings[LANE_BITS], lanes = 1 << bits, lane = threadIdx.x & (lanes - 1);
    u32 channel_blocks = params.settings[CHANNEL_BLOCKS], split = blockIdx.x / channel_blocks;
    Index first_channel = Index(blockIdx.x - split * channel_blocks) * lanes * WIDTH, channel = first_channel + lane * WIDTH;

    // Calls `visit(tap, channel within the block, offsets)` in one thread for each of the block's weights.
    auto each_weight = [&](auto visit) {
        for (int i = threadIdx.x; i < lanes * WIDTH * TAP_COUNT; i += THREADS) {
            int tap = i % TAP_COUNT, own = i / TAP_COUNT;
            if (first_channel + own < params.axes[CHANNELS].size) visit(tap, own, params.locate(CHANNELS, first_channel + own) + params.locate(TAPS, tap));
        }
    };
    auto& board = shared_memory<Numbers[TAP_COUNT][Config::BOARD_PITCH]>();
    Numbers taps[TAP_COUNT] = {};
    if constexpr (!WOOTZ_SUMS_TAPS) {
        each_weight([&](int tap, int own, const Offsets& at) { board[tap][own / WIDTH][own % WIDTH] = convert<Number>(static_cast<const Factor*>(params.inputs[1])[at.of[1]]); });
        __syncthreads();
        WOOTZ_UNROLL for (int tap = 0; tap < TAP_COUNT; ++tap) taps[tap] = board[tap][lane];
    }

    Offsets origin = params.locate(CHANNELS, channel);
    Index at_once = THREADS >> bits, end = channel < params.axes[CHANNELS].size ? params.axes[TILES].size : 0;
    WOOTZ_NO_UNROLL for (Index number = split * at_once + (threadIdx.x >> bits); number < end; number += at_once * params.settings[SPLITS]) {
        do_tile(params, origin, number, taps);
    }

#if WOOTZ_SUMS_TAPS
    WOOTZ_UNROLL for (int tap = 0; tap < TAP_COUNT; ++tap) board[tap][threadIdx.x] = taps[tap];
    __syncthreads();
    each_weight([&](int tap, int own, const Offsets& at) {
        Pack<Number, 1> sum = {};
        for (int thread = own / WIDTH; thread < THREADS; thread += lanes) sum[0] += board[tap][thread][own % WIDTH];
        Place place{params, at, CHANNELS};
        place.at.of[OUTPUT] += split * params.settings[SPLIT_STRIDE];
        place.write<Config::OUTPUT_ACCESS>(evaluate<Epilogue>(params, Epilogue::load(params, place), sum));
    });
#endif
}
