// Softmax's gradient, from its result `a` and that one's gradient `b`. `first` is a row's sum.
#include "groups.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_softmax_gradient, BLOCKS) {
    Group group(params);
    Values sum;
    if (PHASE == Phase::Finish) {
        sum = params.first.read(group.own);
    } else {
        sum = group.fold<Add>([](const Member& one) { return LOG ? one.b : one.a * one.b; });
        group.record(params.first, sum);
    }
    if (!params.dx.PRESENT) return;
    group.for_each([&](const Member& one) { params.dx.write(one, LOG ? one.b - exponential(one.a) * sum : one.a * (one.b - sum)); });
}

}  // namespace wootz
