// Normalisation. `centre` is the mean, and `spread` the variance, which is summed about that mean.
#include "groups.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_normalize, BLOCKS) {
    constexpr bool JOINS = PHASE == Phase::Join;
    Group group(params);
    Values mean = {}, variance;
    if (PHASE == Phase::Finish) {
        mean = params.centre.read(group.own), variance = params.spread.read(group.own);
    } else {
        Number count = JOINS ? Number(params.members) : group.count(), divisor = count > 0 ? count : 1;
        auto terms = [&](const Member& one) { return JOINS ? one.b * params.counts.read(one) : one.a; };
        if (CENTRED) mean = divided<ONE_GROUP>(group.fold<Add>(terms), divisor);
        auto squares = [&](const Member& one) {
            Values away = (JOINS ? one.b : one.a) - mean;
            return JOINS ? (away * away + one.a) * params.counts.read(one) : away * away;
        };
        variance = divided<ONE_GROUP>(group.fold<Add>(squares), divisor);
        group.record(params.centre, mean), group.record(params.spread, variance);
        if (PHASE == Phase::Part) group.record(params.counts, repeated(count));
    }
    if (!params.y.PRESENT) return;
    constexpr bool ALIKE = PHASE == Phase::Finish ? decltype(params.spread)::BROADCAST : ONE_GROUP;
    Values factor = inverse_deviation<ALIKE>(variance, params.epsilon[0]);
    group.for_each([&](const Member& one) {
        Values scaled = (one.a - mean) * factor * params.scale.read(one, 1);
        params.y.write(one, params.shift.PRESENT ? scaled + params.shift.read(one) : scaled);
    });
}

}  // namespace wootz
