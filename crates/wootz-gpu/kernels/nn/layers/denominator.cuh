// What a softmax divides by. `centre` is a row's greatest element, and `spread` the sum of the exponentials
// below that. For logarithms it is that sum less 1, beside which a small rest would be lost.
#pragma once
#include "groups.cuh"

namespace wootz {

// Keeps a part of a row that is all -inf from giving NaN.
WOOTZ_FN Values shift_for(const Values& greatest) {
    return each_of<ONE_GROUP>(greatest, [](Number x) { return x == Highest::identity() ? 0 : x; });
}

// `last` is the sum's reciprocal or, for LOG, its logarithm.
struct Denominator {
    Values shift, last;
};

WOOTZ_FN Denominator denominator(const Params& params, const Group& group) {
    constexpr bool JOINS = PHASE == Phase::Join;
    Values greatest, sum;
    if (PHASE == Phase::Finish) {
        greatest = params.centre.read(group.own), sum = params.spread.read(group.own);
    } else {
        greatest = group.fold<Highest>([](const Member& one) { return JOINS ? one.b : one.a; });
        Values shift = shift_for(greatest);
        if constexpr (LOG) {
            auto parts = group.folds<Add, 2>([&](const Member& one) {
                Values weight = exponential((JOINS ? one.b : one.a) - shift);
                Values whole = each_of(weight, [](Number x) { return Number(x >= 1); });
                return Item<Values, 2>{JOINS ? one.a * weight + (weight - whole) : weight - whole, whole};
            });
            sum = parts[0] + each_of(parts[1], [](Number x) { return x - 1; });
        } else {
            sum = group.fold<Add>([&](const Member& one) { return JOINS ? one.a * exponential(one.b - shift) : exponential(one.a - shift); });
        }
        group.record(params.centre, greatest), group.record(params.spread, sum);
    }
    return {shift_for(greatest), each_of<ONE_GROUP>(sum, [](Number x) { return LOG ? op::log1p(x) : 1 / x; })};
}

}  // namespace wootz
