// Attention over some of the keys, and how such parts are joined.
#pragma once
#include "scores.cuh"

namespace wootz {

// For one feature of one query: the greatest score and, measured from that, the sums of the
// weights and of the weighted values.
struct Part {
    Number peak, total, sum;

    // Joins `part(0)` to `part(count - 1)`, in that order.
    template <class Get> static WOOTZ_FN Part join(int count, Get part) {
        Part whole = {-infinity(), 0, 0};
        _Pragma("unroll 8") for (int i = 0; i < count; ++i) whole.peak = greater(whole.peak, part(i).peak);
        _Pragma("unroll 8") for (int i = 0; i < count; ++i) {
            Part one = part(i);
            Number decay = exponential(one.peak - origin_of(whole.peak));
            whole.total += decay * one.total, whole.sum += decay * one.sum;
        }
        return whole;
    }

    // Once it covers every key.
    WOOTZ_FN void write(const Head& head, Index query, int feature) const {
        const Params& params = head.params;
        Pack<Number, 1> value = {{sum * head.boost() * reciprocal_of(total)}};
        params.y.write(params.y.line(head.batch, head.index, query), feature, params.value_width, value);
        if (feature == 0) head.write_log_sum(query, peak, total);
    }

    // Its place in the workspace.
    static WOOTZ_FN Part& stored(const Params& params, i64 row, int split, int feature) {
        return reinterpret_cast<Part*>(params.parts)[(row * params.splits + split) * params.value_width + feature];
    }
};

}  // namespace wootz
