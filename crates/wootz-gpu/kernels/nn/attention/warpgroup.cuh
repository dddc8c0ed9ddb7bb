// The two products of attention on Hopper's tensor cores. Each runs in the background as one batch.
//
// The host writes the instructions, as overloads of `wgmma` for each number of sums.
#pragma once

// Makes the compiler have these ready here, and use them no earlier.
template <class T, int N> WOOTZ_FN void pin_all(Pack<T, N>& pack) {
#if !defined(WOOTZ_EMULATOR)
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) pin(pack[i]);
#endif
}

struct TensorCores {
#if defined(WOOTZ_EMULATOR)
    // A product happens only when it is waited for, so that a factor changed too early shows.
    struct Batch { void (*run)(const Batch&); f32* sums; void *left, *right; int line; } queue[4];
    int issued = 0, done = 0;

    template <int OWN, int LINES, int WIDTH> void start_products(Sums<LINES>& sums, Sheet<OWN, WIDTH>& left, int line, Sheet<LINES, WIDTH>& right) {
        auto run = [](const Batch& batch) {
            auto& left = *static_cast<Sheet<OWN, WIDTH>*>(batch.left);
            auto& right = *static_cast<Sheet<LINES, WIDTH>*>(batch.right);
            for (int i = 0; i < LINES / 2; ++i) {
                int row = batch.line + row_of(half_of(i)), column = column_of(i);
                batch.sums[i] = 0;
                for (int k = 0; k < WIDTH; ++k) batch.sums[i] += widen(*left.at(row, k)) * widen(*right.at(column, k));
            }
        };
        queue[issued++ % 4] = {run, sums.items, &left, &right, line};
    }

    template <int LINES, int WIDTH> void start_adding(Sums<WIDTH>& sums, Rounded<LINES>& weights, Sheet<LINES, WIDTH>& right) {
        auto run = [](const Batch& batch) {
            auto& right = *static_cast<Sheet<LINES, WIDTH>*>(batch.right);
            for (int first = 0; first < LINES; first += 16) {
                warp::Gathered<Pack<Element, 8>> lanes(static_cast<const Pack<Element, 8>*>(batch.left)[first / 16]);
                for (int i = 0; i < WIDTH / 2; ++i) {
                    int quad = warp::lane() / 4 * 4, column = column_of(i);
                    for (int k = 0; k < 16; ++k) batch.sums[i] += widen(lanes[quad + k % 8 / 2][k / 8 * 4 + 2 * half_of(i) + k % 2]) * widen(*right.at(first + k, column));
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
    template <int OWN, int LINES, int WIDTH> WOOTZ_FN void start_products(Sums<LINES>& sums, Sheet<OWN, WIDTH>& left, int line, Sheet<LINES, WIDTH>& right) {
        u64 rows = describe_panel<128, 16>(shared_address(left.bytes) + left.offset(line, 0)), columns = describe_panel<128, 16>(shared_address(right.bytes));
        open_batch();
        WOOTZ_UNROLL for (int k = 0; k < WIDTH; k += 16) wgmma(sums.items, rows + left.offset(0, k) / 16, columns + right.offset(0, k) / 16, k > 0);
        close_batch();
    }

    // Adds the lines of `right`, each times its weight.
    template <int LINES, int WIDTH> WOOTZ_FN void start_adding(Sums<WIDTH>& sums, Rounded<LINES>& weights, Sheet<LINES, WIDTH>& right) {
        u64 columns = describe_panel<128, Sheet<LINES, WIDTH>::PART_BYTES>(shared_address(right.bytes));
        pin_all(sums), pin_all(weights);
        open_batch();
        WOOTZ_UNROLL for (int k = 0; k < LINES; k += 16) wgmma(sums.items, weights.items + k / 4, columns + right.offset(k, 0) / 16);
        close_batch();
    }

    // Waits for all but the newest PENDING products, whose sums are `ready`.
    template <int PENDING, class... Ready> WOOTZ_FN void await(Ready&... ready) {
        await_batches<PENDING>();
        (pin_all(ready), ...);
    }
#endif
};
