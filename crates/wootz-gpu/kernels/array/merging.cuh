// Merges two sorted sequences, a tile of the result in each block. The file that includes this one
// defines `Job`, which is one tile: `count` items from item `first` on.
#pragma once
#include "order.cuh"
#include "wootz/tile_merge_sort.cuh"

namespace wootz {

#if defined(FIND_SPLITS)

template <class Read> struct Indexed {
    Read read;
    WOOTZ_FN Key operator[](i64 i) const { return read(i); }
};
template <class Read> WOOTZ_FN Indexed<Read> indexed(Read read) { return {read}; }

// For both ends of each tile, how many of the items before come from the first sequence.
WOOTZ_ARRAY_KERNEL(wootz_merge_splits, ANY_BLOCKS) {
    i64 end = i64(blockIdx.x) * THREADS + threadIdx.x;
    if (end >= 2 * params.jobs) return;
    Job job(params, end / 2);
    if (job.count == 0) return;
    auto a = indexed([&](i64 i) { return job.key(true, i); });
    auto b = indexed([&](i64 i) { return job.key(false, i); });
    params.splits[end] = merge_path(a, job.a_len, b, job.b_len, job.first + end % 2 * job.count, Less{});
}

#else

struct Shared {
    Key keys[TILE + ITEMS + 1];
    u16 sources[HAS_VALUES ? TILE : 1];
};

// `count` is known at compile time for a whole tile.
template <bool WHOLE> WOOTZ_FN void merge_tile(const Job& job, i64 a_first, int a_count) {
    auto& shared = static_shared<Shared>();
    int count = WHOLE ? TILE : job.count, mine = threadIdx.x * ITEMS, sources[ITEMS];
    i64 b_offset = job.first - a_first - a_count;
    auto each = [&](auto work) {
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
            if (WHOLE || i * THREADS + int(threadIdx.x) < count) work(i, i * THREADS + int(threadIdx.x));
        }
    };
    Key keys[ITEMS];
    each([&](int i, int at) { keys[i] = job.key(at < a_count, (at < a_count ? a_first : b_offset) + at); });
    each([&](int i, int at) { shared.keys[at] = keys[i]; });
    __syncthreads();
    if (mine < count) tile::detail::merge(shared.keys, 0, a_count, count, mine, keys, sources, Less{});
    __syncthreads();
    WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
        shared.keys[mine + i] = keys[i];
        if constexpr (HAS_VALUES) shared.sources[mine + i] = sources[i];
    }
    __syncthreads();
    each([&](int, int at) { job.set_key(job.first + at, shared.keys[at]); });
#if HAS_VALUES
    // Values come straight from their two streams, a word of each at a time, so they may be of any size.
    WOOTZ_NO_UNROLL for (int word = 0; word < VALUE_WORDS; ++word) {
        Word words[ITEMS];
        each([&](int i, int at) {
            int source = shared.sources[at];
            words[i] = job.value(source < a_count, (source < a_count ? a_first : b_offset) + source)[word];
        });
        each([&](int i, int at) { job.new_value(job.first + at)[word] = words[i]; });
    }
#endif
}

WOOTZ_ARRAY_KERNEL(wootz_merge, ANY_BLOCKS) {
    Job job(params, blockIdx.x);
    if (job.count == 0) return;
    i64 a_first = params.splits[2 * i64(blockIdx.x)], a_end = params.splits[2 * i64(blockIdx.x) + 1];
    // Splits of keys that are not sorted may cross.
    int a_count = op::min<i64>(op::max<i64>(a_end - a_first, 0), job.count);
    if (job.count == TILE) merge_tile<true>(job, a_first, a_count);
    else merge_tile<false>(job, a_first, a_count);
}

#endif

}  // namespace wootz
