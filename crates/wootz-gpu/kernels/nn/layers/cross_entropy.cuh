// Cross-entropy if LOG, and else its gradient. An element's offset in `class_of` is its class.
#include "denominator.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_cross_entropy, BLOCKS) {
    Group group(params);
    Denominator of_row = denominator(params, group);
    if (!params.y.PRESENT) return;
    Pack<i64, WIDTH> indices = params.indices.read<i64>(group.own);
    Index chosen[GROUPS_IN_PACK];
    WOOTZ_UNROLL for (int i = 0; i < GROUPS_IN_PACK; ++i) chosen[i] = group.own.live && u64(indices[i]) < u64(params.classes) ? Index(indices[i]) : -1;

    if constexpr (LOG) {
        Values losses = {};
        WOOTZ_UNROLL for (int i = 0; i < GROUPS_IN_PACK; ++i) {
            if (chosen[i] < 0) continue;
            Number logit = convert<Number>(params.a.first[params.a.offset(group.own, i) + chosen[i] * params.class_step]);
            losses[i] = of_row.last[i] - (logit - of_row.shift[i]);
        }
        group.record(params.y, losses);
    } else {
        Values dy = params.dy.read(group.own);
        group.for_each([&](const Member& one) {
            Values slopes = exponential(one.a - of_row.shift) * of_row.last;
            WOOTZ_UNROLL for (int i = 0; i < WIDTH; ++i) {
                if (params.class_of.offset(one, i) == chosen[i % GROUPS_IN_PACK]) slopes[i] -= 1;
            }
            params.y.write(one, slopes * dy);
        });
    }
}

}  // namespace wootz
