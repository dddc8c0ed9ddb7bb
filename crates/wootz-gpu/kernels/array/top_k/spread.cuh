// Radix selection with a row spread over many blocks, for a k too large for the pyramid.
//
// There is a launch for each digit, then one that tallies each block's share, and one that collects.
// Every block works out the threshold again from the histograms so far.
#include "threshold.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_top_k_spread, ANY_BLOCKS) {
    constexpr int DIGITS = sizeof(Key);
    Selector& selector = static_shared<Selector>();
    u32 row = blockIdx.x / u32(params.row_blocks), share = blockIdx.x - row * u32(params.row_blocks);
    i64 first = share * params.share_len, end = op::min(first + params.share_len, params.len);
    auto keys = params.keys.row(row);
    auto batches = batches_of([&](i64 i, Bits& rank) { return rank = ordered(params, keys[i]), true; }, first, end);
    Count* histograms = params.histograms + u64(row) * DIGITS * RADIX + threadIdx.x;
    Tally* tallies = reinterpret_cast<Tally*>(params.tallies) + row * params.row_blocks;

    Threshold threshold = any_of(params.k);
    for (int digit = 0; digit < params.step && !threshold.is_final; ++digit) {
        threshold = selector.narrow(threshold, threadIdx.x < RADIX ? histograms[digit * RADIX] : 0);
    }
    Tally tally = {};
    if (params.step < DIGITS) {
        if (threshold.is_final) return;
        if (Count count = selector.count_digit(threshold, batches)) atomic::add(&histograms[params.step * RADIX], count);
    } else if (params.step == DIGITS) {
        batches.each([&](i64) {
            auto [below, at] = batches.sides(threshold);
            tally.below += __popc(below), tally.at += __popc(at);
        });
        tally = block::reduce(selector.tallies[1], tally, AddTallies{});
        if (threadIdx.x == 0) tallies[share] = tally;
    } else {
        for (u32 i = threadIdx.x; i < share; i += THREADS) tally = AddTallies{}(tally, tallies[i]);
        tally = block::reduce(selector.tallies[1], tally, AddTallies{});
        selector.collect(threshold, tally, batches, [&](Count place, i64 i) {
            params.best_keys.row(row)[place] = keys[i], params.indices.row(row)[place] = i;
        });
    }
}

}  // namespace wootz
