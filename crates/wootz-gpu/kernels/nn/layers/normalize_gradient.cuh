// Normalisation's gradient, from its input `a` and its output's gradient `b`. `second` is the sum of the
// scaled gradient, and `first` that of its product with the normalised input.
#include "groups.cuh"

namespace wootz {

struct Statistics {
    Values mean, variance;

    WOOTZ_FN Statistics(const Params& params, const Place& place) : mean(params.mean.read(place)), variance(params.variance.read(place)) {}
    WOOTZ_FN Values factor(const Params& params) const { return inverse_deviation<decltype(params.variance)::BROADCAST>(variance, params.epsilon[0]); }
};

// `use` sees each member's gradient and normalised input on the way to `dx`.
template <class Use> WOOTZ_FN void differentiate(const Params& params, const Group& group, const Statistics& own, Use use) {
    Values factor = own.factor(params);
    auto normalised = [&](const Member& one) {
        if (STEADY) return (one.a - own.mean) * factor;
        Statistics its(params, one);
        return (one.a - its.mean) * its.factor(params);
    };
    Item<Values, 2> sums;
    if (PHASE == Phase::Finish) {
        sums = {{params.first.read(group.own), params.second.read(group.own)}};
    } else {
        sums = group.folds<Add, 2>([&](const Member& one) {
            Values scaled = one.b * params.scale.read(one, 1);
            return Item<Values, 2>{{scaled * normalised(one), scaled}};
        });
        if (PHASE == Phase::Part) group.record(params.first, sums[0]), group.record(params.second, sums[1]);
    }
    if (!params.dx.PRESENT) return;
    Number share = 1 / Number(params.members);
    Values slope = sums[0] * share, level = params.mean.PRESENT ? sums[1] * share : Values{};
    group.for_each([&](const Member& one) {
        Values x = normalised(one);
        params.dx.write(one, (one.b * params.scale.read(one, 1) - level - x * slope) * factor);
        use(one, x);
    });
}

// The gradients of a layer's scale and shift are sums over rows. So a block takes many rows, fetching each
// while it works on the one before, and leaves its threads' sums in `first` and `second`.
WOOTZ_FN void differentiate_rows(const Params& params) {
    Values weighted[ITEMS] = {}, plain[ITEMS] = {};
    Group group(params, blockIdx.x);
    Statistics own(params, group.own);
    WOOTZ_NO_UNROLL for (u32 block = blockIdx.x; block < u32(params.blocks); block += gridDim.x) {
        Group next(params, block + gridDim.x);
        Statistics its(params, next.own);
        differentiate(params, group, own, [&](const Member& one, const Values& x) {
            weighted[one.item] = weighted[one.item] + one.b * x, plain[one.item] = plain[one.item] + one.b;
        });
        group = next, own = its;
    }
    WOOTZ_UNROLL for (int item = 0; item < ITEMS; ++item) {
        Index pack = Group::lane() + item * LANES;
        Place place = {params.folded.locate(pack) + params.splits.locate(Group::number(blockIdx.x)), pack < params.folded.size ? WHOLE_PACK : 0};
        params.first.write(place, weighted[item]), params.second.write(place, plain[item]);
    }
}

WOOTZ_ARRAY_KERNEL(wootz_normalize_gradient, BLOCKS) {
    if (PHASE == Phase::Whole && params.first.PRESENT) return differentiate_rows(params);
    Group group(params);
    differentiate(params, group, Statistics(params, {group.own.at, STEADY ? group.own.live : 0}), [](const Member&, const Values&) {});
}

}  // namespace wootz
