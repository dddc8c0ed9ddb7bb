// The sums of `a` and of `b`, each times `scale` and over `divisor`.
#include "groups.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_total, BLOCKS) {
    constexpr int SUMS = 1 + B::PRESENT;
    Group group(params);
    Item<Values, SUMS> sums = group.folds<Add, SUMS>([&](const Member& one) {
        Item<Values, SUMS> terms;
        WOOTZ_UNROLL for (int i = 0; i < SUMS; ++i) terms[i] = (i == 0 ? one.a : one.b) * params.scale.read(one, 1);
        return terms;
    });
    group.record(params.first, divided<ONE_GROUP>(sums[0], params.divisor));
    group.record(params.second, divided<ONE_GROUP>(sums[SUMS - 1], params.divisor));
}

}  // namespace wootz
