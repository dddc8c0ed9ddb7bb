// Takes a tile's sums through shared memory, some bands at a time, so that the output is written
// in packs along its own contiguous mode, whatever the core's layout and the tile's box.
//
// The host defines Boarded. It is Number or, where the epilogue reads no input and so can be
// applied before the board, a narrower Output.

constexpr bool FINISHED_ON_BOARD = !is_same<Boarded, Number>;

struct alignas(16) Board {
    static constexpr int BANDS = Config::BOARD_BANDS, HEIGHT = BANDS * Core::BAND_ROWS;
    static_assert(Core::BANDS % BANDS == 0, "every pass fills the board");
    Boarded items[HEIGHT][Config::BOARD_PITCH];

    // A gap after every SKEW_PERIOD columns moves neighbouring packs to different banks.
    WOOTZ_FN Boarded* at(u32 row, u32 column) { return &items[row][column + column / Config::SKEW_PERIOD * Config::SKEW]; }

    template <bool APPLY, int N> WOOTZ_FN void put(const Params& params, int row, int column, Pack<Number, N> sums) {
        if constexpr (APPLY) {
            WOOTZ_UNROLL for (int i = 0; i < N; ++i) sums[i] = Epilogue::value(params, {}, 0, sums[i]);
        }
        store_pack(at(row, column), convert_pack<Boarded>(sums));
    }

    template <int N> WOOTZ_FN Pack<Boarded, N> take(int row, int column) {
        if constexpr (Config::COLUMN_BOX == 1) {
            return load_pack<N>(at(row, column));
        } else {
            Pack<Boarded, N> pack;
            WOOTZ_UNROLL for (int i = 0; i < N; ++i) pack[i] = at(row, column)[i * Config::COLUMN_BOX];
            return pack;
        }
    }
};

template <class Items> WOOTZ_FN void write_pack(const Place& place, const Epilogue::Inputs& inputs, const Items& items) {
    if constexpr (FINISHED_ON_BOARD) place.write<Config::OUTPUT_ACCESS>(items);
    else place.write<Config::OUTPUT_ACCESS>(evaluate<Epilogue>(place.params, inputs, convert_pack<Number>(items)));
}

// An input that is the same in every row, such as a bias, is read once for several rows. A row past
// the edge reads the first.
WOOTZ_FN Place place_of_inputs(const Params& params, const Offsets& at, Offsets across, bool is_inside) {
    WOOTZ_UNROLL for (int input = 0; input < INPUTS; ++input) {
        if (is_inside && !(Config::SAME_IN_EVERY_ROW >> input & 1)) across.of[input] = at.of[input];
    }
    return {params, across, COLUMNS};
}

// Neighbouring threads take STORE_RUN packs of one row, then the same packs of the next. A thread
// keeps to its packs and goes down the rows, so that it looks up each column once.
WOOTZ_FN void write_board(const Params& params, Board& board, const Offsets* rows, const Offsets* columns) {
    constexpr int WIDTH = Epilogue::WIDTH, PACKS = TILE_N / WIDTH, RUN = Config::STORE_RUN;
    constexpr int RUNS = PACKS / RUN, ROWS_AT_ONCE = Config::STORE_ROWS, RUNS_AT_ONCE = THREADS / RUN / ROWS_AT_ONCE;
    constexpr int ROUNDS = divided_up<Board::HEIGHT, ROWS_AT_ONCE>, AT_ONCE = ROUNDS % 4 == 0 ? 4 : ROUNDS % 3 == 0 ? 3 : lesser<ROUNDS, 2>;
    static_assert(PACKS % RUN == 0 && RUNS_AT_ONCE > 0, "runs tile a row, and fit the block");
    u32 first_row = threadIdx.x / RUN % ROWS_AT_ONCE, first_run = threadIdx.x / RUN / ROWS_AT_ONCE;
    if (first_run >= RUNS_AT_ONCE) return;

    WOOTZ_NO_UNROLL for (u32 run = first_run; run < RUNS; run += RUNS_AT_ONCE) {
        int column = pack_position<Config::COLUMN_BOX, TILE_N, WIDTH>(run * RUN + threadIdx.x % RUN);
        Offsets across = columns[column];
        if (across.of[OUTPUT] == OUTSIDE) continue;
        WOOTZ_NO_UNROLL for (u32 top = first_row; top < Board::HEIGHT; top += AT_ONCE * ROWS_AT_ONCE) {
            Offsets at[AT_ONCE];
            bool live[AT_ONCE];
            Pack<Boarded, WIDTH> items[AT_ONCE];
            Epilogue::Inputs inputs[AT_ONCE];
            WOOTZ_UNROLL for (int i = 0; i < AT_ONCE; ++i) {
                u32 row = top + i * ROWS_AT_ONCE;
                live[i] = Board::HEIGHT % (AT_ONCE * ROWS_AT_ONCE) == 0 || row < Board::HEIGHT;
                if (live[i]) {
                    items[i] = board.take<WIDTH>(row, column);
                    live[i] = rows[row].of[OUTPUT] != OUTSIDE;
                    at[i] = rows[row] + across;
                }
                // A load under a condition would hold its registers, in halves, through the whole kernel.
                inputs[i] = Epilogue::load(params, place_of_inputs(params, at[i], across, live[i]));
            }
            WOOTZ_UNROLL for (int i = 0; i < AT_ONCE; ++i) {
                if (live[i]) write_pack(Place{params, at[i], COLUMNS}, inputs[i], items[i]);
            }
        }
    }
}

// The board is free when this starts. `barrier` waits for the THREADS that call this.
template <class Barrier> WOOTZ_FN void write_tile(const Params& params, const Core& core, Board& board, const LineTables& lines, Barrier barrier) {
    WOOTZ_UNROLL for (int first = 0; first < Core::BANDS; first += Board::BANDS) {
        if (first > 0) barrier();
        if (FINISHED_ON_BOARD && !Epilogue::is_identity(params)) {
            unload_bands<Board::BANDS>(core, first, [&](int row, int column, const auto& sums) { board.put<FINISHED_ON_BOARD>(params, row, column, sums); });
        } else {
            unload_bands<Board::BANDS>(core, first, [&](int row, int column, const auto& sums) { board.put<false>(params, row, column, sums); });
        }
        barrier();
        write_board(params, board, lines.rows + first * Core::BAND_ROWS, lines.columns);
    }
}
