// Folds that commute, along contiguous rows. LANES threads take a piece of a row, each with UNROLL
// packs in flight. Where a row has several pieces, a second launch of this kernel joins their states.
#include "folds.cuh"
#include "wootz/block_scan.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_reduce_rows, ANY_BLOCKS) {
    constexpr int BATCH = LANES * UNROLL * PACK;
    Index unit = Index(blockIdx.x) * (THREADS / LANES) + threadIdx.x / LANES;
    Index row = params.pieces == 1 ? unit : unit / Index(params.pieces), piece = unit - row * Index(params.pieces);
    bool is_live = row < Index(params.rows);
    i64 first = piece * params.piece_items;
    int lane = threadIdx.x % LANES, count = is_live ? int(op::min(params.values.len - first, params.piece_items)) : 0;
#if WOOTZ_JOINS_PIECES
    using T = State;
    Sequence<T, true, alignof(T)> values = {reinterpret_cast<T*>(params.values.first) + row * params.values.len};
    auto append = [](const State& state, const State& next, int) { return join(state, next); };
#else
    using T = Input;
    auto values = params.values.row(is_live ? row : 0).from(first);
    auto append = [&](const State& state, Input x, int i) { return appended(state, x, Index(first) + i); };
#endif

    State state = Fold::neutral();
    int packed = count / PACK * PACK;
    WOOTZ_NO_UNROLL for (int done = lane * PACK; done < packed; done += BATCH) {
        Item<T, PACK> packs[UNROLL];
        WOOTZ_UNROLL for (int i = 0; i < UNROLL; ++i) {
            int at = done + i * LANES * PACK;
            if (at >= packed) continue;
            if constexpr (PACK == 1) packs[i][0] = values[at];
            else packs[i] = bit_cast<Item<T, PACK>>(load_words<PACK>(&values[at]));
        }
        // A batch is folded on its own, so that long sums stay accurate.
        State batch = Fold::neutral();
        WOOTZ_UNROLL for (int i = 0; i < UNROLL; ++i) {
            int at = done + i * LANES * PACK;
            if (at >= packed) continue;
            WOOTZ_UNROLL for (int j = 0; j < PACK; ++j) batch = append(batch, packs[i][j], at + j);
        }
        state = join(state, batch);
    }
    if constexpr (PACK > 1) {
        WOOTZ_NO_UNROLL for (int at = packed + lane; at < count; at += LANES) state = append(state, values[at], at);
    }

    if constexpr (LANES > WARP_SIZE) state = block::reduce(static_shared<block::ScanStorage<State, THREADS>>(), state, Fold{});
    else state = warp::reduce<lesser<LANES, WARP_SIZE>>(state, Fold{});
    if (lane > 0 || !is_live) return;
#if WOOTZ_STATES
    reinterpret_cast<State*>(params.states.first)[unit] = state;
#else
    write_reduced(params, join(Fold::start(params), state), params.row_len, 0, [&](auto& to) -> auto& { return to.row(row)[0]; });
#endif
}

}  // namespace wootz
