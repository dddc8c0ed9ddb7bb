// The two products of attention by mma.sync, as warpgroup.cuh has them, and the copies that feed them.
// A block has one tile and two stages, and takes operands of any layout.
#pragma once
#include "fragments.cuh"

namespace wootz {

#include "matrix/mma_atoms.cuh"

static_assert(STAGES == 2, "one stage fills while the other is read");

// Starts copying the lines of one head from `first` on. Those past `lines`, and features past `width`, are zeros.
template <int LINES, int WIDTH, bool PACKED>
WOOTZ_FN void start_filling(Sheet<LINES, WIDTH>& sheet, const View<Element, PACKED>& view, Index batch, Index head, Index first, Index lines, Index width) {
    constexpr int AT_ONCE = THREADS / 8;
    int row = threadIdx.x / 8, column = threadIdx.x % 8 * 8;
    const Element* from = view.line(batch, head, first + row);
    _Pragma("unroll (PACKED ? LINES : 1)") for (int line = 0; line < LINES; line += AT_ONCE, from += AT_ONCE * view.strides[2]) {
        Index filled = first + row + line < lines ? width : 0;
        _Pragma("unroll (PACKED ? LINES : 1)") for (int feature = 0; feature < WIDTH; feature += sheet.FEATURES) {
            Element* to = sheet.at(row + line % 8, column) + sheet.offset(line / 8 * 8, feature) / sizeof(Element);
            if constexpr (PACKED) start_copy<16>(to, from + column + feature, column + feature < filled);
            else store_pack(to, view.template read<8>(from, column + feature, filled));
        }
    }
}

// Calls `fill(step, stage)` one step ahead of `work(step, stage)`.
template <class Fill, class Work> WOOTZ_FN void stream(Index steps, Fill fill, Work work) {
    WOOTZ_NO_UNROLL for (Index next = 0; next <= steps; ++next) {
        if (next < steps) fill(next, next & 1);
        commit_copies();
        if (next > 0) work(next - 1, ~next & 1);
        await_copies<0>();
        __syncthreads();
    }
}

struct TensorCores {
    using Mma = atom::Mma<Element, 16>;

    // Four 8 x 8 blocks from a multiple of 16 lines and features on. The lane gives `row` and `column` within those.
    template <bool TRANSPOSED, class Lines> static WOOTZ_FN Pack<u32, 4> load(Lines& sheet, int line, int feature, int row, int column) {
        constexpr int FEATURES = Lines::FEATURES;
        return atom::LoadMatrices<TRANSPOSED>::run(sheet.at(row, feature % FEATURES + column) + sheet.offset(line, feature / FEATURES * FEATURES) / sizeof(Element));
    }

    // Adds to 16 columns.
    static WOOTZ_FN void multiply(f32* sums, const u32* rows, const Pack<u32, 4>& columns) {
        WOOTZ_UNROLL for (int i = 0; i < 2; ++i) {
            Mma::D block = {{sums[4 * i], sums[4 * i + 1], sums[4 * i + 2], sums[4 * i + 3]}};
            Mma::run(block, {{rows[0], rows[1], rows[2], rows[3]}}, {{columns[2 * i], columns[2 * i + 1]}});
            WOOTZ_UNROLL for (int r = 0; r < 4; ++r) sums[4 * i + r] = block.sums[r];
        }
    }

    template <int LINES, int WIDTH> WOOTZ_FN void start_products(Sums<LINES>& sums, Sheet<OWN, WIDTH>& left, int line, Sheet<LINES, WIDTH>& right) {
        int lane = warp::lane();
        sums = {};
        WOOTZ_UNROLL for (int k = 0; k < WIDTH; k += 16) {
            Pack<u32, 4> rows = load<false>(left, line + warp::index() % 4 * 16, k, lane % 16, lane / 16 * 8);
            WOOTZ_UNROLL for (int n = 0; n < LINES; n += 16) multiply(sums.items + n / 2, rows.items, load<false>(right, n, k, lane % 8 + lane / 16 * 8, lane & 8));
        }
    }

    template <int LINES, int WIDTH> WOOTZ_FN void start_adding(Sums<WIDTH>& sums, const Rounded<LINES>& weights, Sheet<LINES, WIDTH>& right) {
        int lane = warp::lane();
        WOOTZ_UNROLL for (int k = 0; k < LINES; k += 16) {
            WOOTZ_UNROLL for (int n = 0; n < WIDTH; n += 16) multiply(sums.items + n / 2, weights.items + k / 4, load<true>(right, k, n, lane % 16, lane / 16 * 8));
        }
    }

    // The products are done as they are started.
    template <int PENDING, class... Ready> WOOTZ_FN void await(Ready&...) {}
};

}  // namespace wootz
