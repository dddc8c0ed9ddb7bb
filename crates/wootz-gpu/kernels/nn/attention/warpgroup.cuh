// The two products of attention on Hopper's tensor cores. Each runs in the background as one batch.
//
// Sums lie in the lanes as in hopper/wgmma.cuh. The host writes the instructions, as overloads of
// `wgmma` for each number of sums.
#pragma once

// A tile as TMA leaves it: for each 64 features, every line's 128 swizzled bytes.
template <int LINES, int WIDTH> struct alignas(1024) Sheet {
    static constexpr int SPAN = 128, FEATURES = SPAN / sizeof(Element), PART_BYTES = LINES * SPAN;
    u8 bytes[WIDTH / FEATURES * PART_BYTES];

    WOOTZ_FN void start_filling(const TensorMap& map, u32 line, u32 layer, PhaseBarrier& full) {
        WOOTZ_UNROLL for (int part = 0; part < WIDTH / FEATURES; ++part) start_box_copy(bytes + part * PART_BYTES, map, part * FEATURES, line, layer, full);
    }

    // Where a product reads it from this line on, summing over features or, if ACROSS, over lines.
    template <bool ACROSS> WOOTZ_FN u64 describe(int line) const { return describe_panel<SPAN, ACROSS ? PART_BYTES : 16>(shared_address(bytes) + line * SPAN); }
    static constexpr WOOTZ_FN int feature_offset(int feature) { return (feature / FEATURES * PART_BYTES + feature % FEATURES * sizeof(Element)) / 16; }

#if defined(WOOTZ_EMULATOR)
    f32 at(int line, int feature) const {
        return widen(*reinterpret_cast<const Element*>(bytes + swizzled(16 * feature_offset(feature) + line * SPAN + feature % 8 * sizeof(Element), SPAN)));
    }
#endif
};

// A thread's share of 64 rows of COLUMNS sums, and the same rounded to be a product's first factor.
template <int COLUMNS> using Sums = Pack<f32, COLUMNS / 2>;
template <int COLUMNS> using Rounded = Pack<u32, COLUMNS / 4>;

template <int N> WOOTZ_FN Pack<u32, N / 2> rounded(const Pack<f32, N>& sums) { return bit_cast<Pack<u32, N / 2>>(convert_pack<Element>(sums)); }

// Which of a thread's two rows sum `i` is in, the row's place among the 64, and the sum's column.
constexpr WOOTZ_FN int half_of(int i) { return i / 2 % 2; }
WOOTZ_FN int row_of(int half) { return threadIdx.x % GROUP_THREADS / 32 * 16 + warp::lane() / 4 + 8 * half; }
WOOTZ_FN int column_of(int i) { return warp::lane() % 4 * 2 + (i / 4 * 8 + i % 2); }

// Makes the compiler have these ready here, and use them no earlier.
template <class T, int N> WOOTZ_FN void pin_all(Pack<T, N>& pack) {
#if !defined(WOOTZ_EMULATOR)
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) pin(pack[i]);
#endif
}

struct TensorCores {
#if defined(WOOTZ_EMULATOR)
    // A product happens only when it is waited for, so that a factor changed too early shows.
    struct Batch { void (*run)(const Batch&); f32* sums; const void *left, *right; int line; } queue[4];
    int issued = 0, done = 0;

    template <int OWN, int LINES, int WIDTH> void start_products(Sums<LINES>& sums, const Sheet<OWN, WIDTH>& left, int line, const Sheet<LINES, WIDTH>& right) {
        auto run = [](const Batch& batch) {
            auto& left = *static_cast<const Sheet<OWN, WIDTH>*>(batch.left);
            auto& right = *static_cast<const Sheet<LINES, WIDTH>*>(batch.right);
            for (int i = 0; i < LINES / 2; ++i) {
                int row = batch.line + row_of(half_of(i)), column = column_of(i);
                batch.sums[i] = 0;
                for (int k = 0; k < WIDTH; ++k) batch.sums[i] += left.at(row, k) * right.at(column, k);
            }
        };
        queue[issued++ % 4] = {run, sums.items, &left, &right, line};
    }

    template <int LINES, int WIDTH> void start_adding(Sums<WIDTH>& sums, Rounded<LINES>& weights, const Sheet<LINES, WIDTH>& right) {
        auto run = [](const Batch& batch) {
            auto& right = *static_cast<const Sheet<LINES, WIDTH>*>(batch.right);
            for (int first = 0; first < LINES; first += 16) {
                warp::Gathered<Pack<Element, 8>> lanes(static_cast<const Pack<Element, 8>*>(batch.left)[first / 16]);
                for (int i = 0; i < WIDTH / 2; ++i) {
                    int quad = warp::lane() / 4 * 4, column = column_of(i);
                    for (int k = 0; k < 16; ++k) batch.sums[i] += widen(lanes[quad + k % 8 / 2][k / 8 * 4 + 2 * half_of(i) + k % 2]) * right.at(first + k, column);
                }
            }
        };
        queue[issued++ % 4] = {run, sums.items, &weights, &right, 0};
    }

    template <int PENDING, class... Ready> void await(Ready&...) {
        for (; done < issued - PENDING; ++done) queue[done % 4].run(queue[done % 4]);
        warp::sync();
    }
#else
    // The products of 64 lines of `left`, from `line` on, with every line of `right`.
    template <int OWN, int LINES, int WIDTH> WOOTZ_FN void start_products(Sums<LINES>& sums, const Sheet<OWN, WIDTH>& left, int line, const Sheet<LINES, WIDTH>& right) {
        u64 rows = left.template describe<false>(line), columns = right.template describe<false>(0);
        open_batch();
        WOOTZ_UNROLL for (int k = 0; k < WIDTH; k += 16) wgmma(sums.items, rows + left.feature_offset(k), columns + right.feature_offset(k), k > 0);
        close_batch();
    }

    // Adds the lines of `right`, each times its weight.
    template <int LINES, int WIDTH> WOOTZ_FN void start_adding(Sums<WIDTH>& sums, Rounded<LINES>& weights, const Sheet<LINES, WIDTH>& right) {
        u64 columns = right.template describe<true>(0);
        pin_all(sums), pin_all(weights);
        open_batch();
        WOOTZ_UNROLL for (int k = 0; k < LINES; k += 16) wgmma(sums.items, weights.items + k / 4, columns + k * right.SPAN / 16);
        close_batch();
    }

    // Waits for all but the newest PENDING products, whose sums are `ready`.
    template <int PENDING, class... Ready> WOOTZ_FN void await(Ready&... ready) {
        await_batches<PENDING>();
        (pin_all(ready), ...);
    }
#endif
};
