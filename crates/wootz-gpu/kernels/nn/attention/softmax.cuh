// The running softmax of the tensor-core kernels.
#pragma once
#include "fragments.cuh"
#include "masks.cuh"

namespace wootz {

// Of a thread's two rows. A total covers this lane's columns only.
struct Softmax {
    // A peak follows the scores only once they pass it by this much, so the sums are seldom rescaled.
    static constexpr f32 SLACK = 4;
    f32 peaks[2] = {-infinity(), -infinity()}, totals[2] = {}, decays[2];

    // Makes products into weights, and sets what the earlier sums must be multiplied by.
    WOOTZ_FN void weigh(Sums<STEP>& sums, const Head& head, Index query, Index key) {
        f32 factor = make_scores(sums, head, query, key), origins[2], tops[4] = {sums[0], sums[1], sums[2], sums[3]};
        WOOTZ_UNROLL for (int i = 4; i < STEP / 2; ++i) tops[i % 4] = greater(tops[i % 4], sums[i]);
        WOOTZ_UNROLL for (int half = 0; half < 2; ++half) {
            f32 top = factor * peak_of_lanes<4>(greater(tops[2 * half], tops[2 * half + 1]));
            bool rises = top > peaks[half] + SLACK;
            decays[half] = rises ? power(peaks[half] - top) : 1;
            peaks[half] = rises ? top : peaks[half];
            origins[half] = origin_of(peaks[half]);
            totals[half] *= decays[half];
        }
        WOOTZ_UNROLL for (int i = 0; i < STEP / 2; ++i) {
            sums[i] = power(sums[i] * factor - origins[half_of(i)]);
            totals[half_of(i)] += sums[i];
        }
        if constexpr (DROPS) {
            u64 kept = kept_weights(head, query, key);
            WOOTZ_UNROLL for (int i = 0; i < STEP / 2; ++i) sums[i] = has_bit(kept, i) ? sums[i] : 0;
        }
    }

    WOOTZ_FN void rescale(Sums<VALUE_WIDTH>& sums) const {
        if (!warp::any(decays[0] != 1 || decays[1] != 1)) return;
        WOOTZ_UNROLL for (int i = 0; i < VALUE_WIDTH / 2; ++i) sums[i] *= decays[half_of(i)];
    }

    WOOTZ_FN void write(const Sums<VALUE_WIDTH>& sums, const Head& head, Index first) const {
        const Params& params = head.params;
        f32 wholes[2] = {sum_of_lanes<4>(totals[0]), sum_of_lanes<4>(totals[1])};
        WOOTZ_UNROLL for (int half = 0; half < 2; ++half) {
            Index query = first + row_of(half);
            if (query >= params.queries) continue;
            write_row(params.y, params.y.line(head.batch, head.index, query), params.value_width, sums, half, head.boost() * reciprocal_of(wholes[half]));
            if (warp::lane() % 4 == 0) head.write_log_sum(query, peaks[half] * (1 / UNIT), wholes[half]);
        }
    }
};

}  // namespace wootz
