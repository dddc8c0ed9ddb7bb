// Softmax, or its logarithm.
#include "denominator.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_softmax, BLOCKS) {
    Group group(params);
    Denominator of_row = denominator(params, group);
    if (!params.y.PRESENT) return;
    group.for_each([&](const Member& one) { params.y.write(one, LOG ? one.a - of_row.shift - of_row.last : exponential(one.a - of_row.shift) * of_row.last); });
}

}  // namespace wootz
