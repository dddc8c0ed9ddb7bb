// Scans and reductions along an axis that is not the contiguous one. Neighbouring threads take
// neighbouring rows, and a block is several such slices, one after another along the axis.
//
// Tiles along the axis look back through a Fenwick tree. Tile t publishes the fold of the 2^k tiles
// that end with it, where k counts the ones that t ends in. What goes before t is then one such
// fold for each of its set bits.
#include "folds.cuh"
#include "published.cuh"

namespace wootz {

struct Slices {
    State states[THREADS];
};

// Joins to `later` the tiles that the bits of `tile` from `low` up to `high` stand for.
WOOTZ_FN State join_earlier(const Published<State>* column, i64 rows, u32 tile, int low, int high, State later) {
    WOOTZ_NO_UNROLL for (int bit = low; bit < high; ++bit) {
        if (tile >> bit & 1) later = join(column[((tile >> bit << bit) - 1) * rows].await(), later);
    }
    return later;
}

WOOTZ_ARRAY_KERNEL(wootz_columns, ANY_BLOCKS) {
    State* states = static_shared<Slices>().states;
    u32 number = params.tiles > 1 ? take_ticket(params.ticket) : blockIdx.x;
    u32 tile = number / u32(params.strips), strip = number - tile * u32(params.strips);
    int lanes = 1 << params.lane_bits, slices = THREADS >> params.lane_bits;
    int lane = threadIdx.x & lanes - 1, slice = threadIdx.x >> params.lane_bits;
    i64 row = i64(strip) * lanes + lane, first = (i64(tile) * slices + slice) * params.slice_items;
    bool is_live = row < params.rows;
    int count = is_live ? int(op::max(op::min(params.values.len - first, params.slice_items), i64(0))) : 0;
    auto values = params.values.row(is_live ? row : 0).from(first);

    // A scan's slice is one batch, which stays in registers.
    Input items[ITEMS];
    State state = Fold::neutral();
    int done = 0;
    WOOTZ_NO_UNROLL do {
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
            if (done + i < count) items[i] = values[done + i];
        }
        State batch = Fold::neutral();
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
            if (done + i < count) batch = appended(batch, items[i], Index(first) + done + i);
        }
        state = join(state, batch), done += ITEMS;
    } while (WOOTZ_REDUCES && done < count);

    State before = Fold::neutral();
    if (slices > 1) {
        states[threadIdx.x] = state;
        __syncthreads();
        WOOTZ_NO_UNROLL for (int distance = lanes; distance < THREADS; distance *= 2) {
            if (threadIdx.x >= distance) state = join(states[threadIdx.x - distance], state);
            __syncthreads();
            states[threadIdx.x] = state;
            __syncthreads();
        }
        if (slice > 0) before = states[threadIdx.x - lanes];
    }

    // The last slice has the tile's total.
    bool is_last = tile == params.tiles - 1, has_total = is_live && slice == slices - 1;
    if (params.tiles > 1) {
        auto column = reinterpret_cast<Published<State>*>(params.published) + row;
        if (has_total && !is_last) column[tile * params.rows].write(join_earlier(column, params.rows, tile, 0, __ffs(~tile) - 1, state));
        if (WOOTZ_REDUCES && !is_last) return;
        int bits = 32 - __clz(tile), bits_each = (bits + slices - 1) / slices;
        State part = Fold::neutral(), earlier = part;
        if (is_live) part = join_earlier(column, params.rows, tile, slice * bits_each, op::min((slice + 1) * bits_each, bits), part);
        __syncthreads();
        states[threadIdx.x] = part;
        __syncthreads();
        WOOTZ_NO_UNROLL for (int i = 0; i < op::min(slices, bits); ++i) earlier = join(states[i * lanes + lane], earlier);
        before = join(earlier, before), state = join(earlier, state);
    }

#if WOOTZ_REDUCES
    if (has_total) write_reduced(params, join(Fold::start(params), state), params.values.len, 0, [&](auto& to) -> auto& { return to.row(row)[0]; });
#else
    auto results = params.results.row(is_live ? row : 0).from(first);
    before = join(Fold::start(params), before);
    State running = ROUNDS ? Fold::neutral() : before;
    WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
        if (i >= count) break;
        if (!EXCLUSIVE) running = appended(running, items[i], 0);
        results[i] = output_of(ROUNDS ? join(before, running) : running);
        if (EXCLUSIVE) running = appended(running, items[i], 0);
    }
#endif
}

}  // namespace wootz
