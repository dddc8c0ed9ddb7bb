// Copies many ranges of any lengths. The first launch copies the short ones and queues the others,
// which the second shares out evenly among all warps.
#include "wootz/atomics.cuh"
#include "wootz/search.cuh"
#include "wootz/warp_scan.cuh"

namespace wootz {

// A range is copied in units, and a chunk is a unit for each lane.
#if PACKED_RANGES

// A unit is what falls in 16 aligned bytes of the target. `size` is in bytes.
struct Range {
    using Unit = Pack<u32, 4>;
    u64 from, to;
    i64 size;

    WOOTZ_FN i64 units() const { return size > 0 ? (to % 16 + size + 15) / 16 : 0; }
    WOOTZ_FN i64 start(i64 unit) const { return 16 * unit - i64(to % 16); }
    // The range's end, counted from a unit's start, as far as that matters.
    WOOTZ_FN int end(i64 unit) const { return op::min<i64>(size - start(unit), 16); }
    WOOTZ_FN int begin(i64 unit) const { return unit == 0 ? to % 16 : 0; }

    // Reads only aligned words that hold some of the range, which cannot fault.
    WOOTZ_FN Unit load(const Params&, i64 unit) const {
        u64 address = from + start(unit);
        if (address % 16 == 0 && begin(unit) == 0 && end(unit) == 16) return load_pack<4>(reinterpret_cast<const u32*>(address));
        int skew = sizeof(Word) >= 4 ? 0 : address % 4;
        u32 words[5];
        WOOTZ_UNROLL for (int i = 0; i < 5; ++i) {
            bool is_needed = 4 * i + 4 - skew > begin(unit) && 4 * i - skew < end(unit);
            words[i] = is_needed ? reinterpret_cast<const u32*>(address - skew)[i] : 0;
        }
        Unit shifted;
        WOOTZ_UNROLL for (int i = 0; i < 4; ++i) shifted[i] = (u64(words[i + 1]) << 32 | words[i]) >> 8 * skew;
        return shifted;
    }

    WOOTZ_FN void store(const Params&, i64 unit, const Unit& words) const {
        u8* bytes = reinterpret_cast<u8*>(to + start(unit));
        int low = begin(unit), high = end(unit);
        if (high - low == 16) return store_pack(reinterpret_cast<u32*>(bytes), words);
        WOOTZ_UNROLL for (int i = 0; i < 16; i += 4) {
            if (i >= low && i + 4 <= high) {
                *reinterpret_cast<u32*>(bytes + i) = words[i / 4];
            } else if constexpr (sizeof(Word) < 4) {
                WOOTZ_UNROLL for (int j = i; j < i + 4; ++j) {
                    if (j >= low && j < high) bytes[j] = words[i / 4] >> 8 * (j - i);
                }
            }
        }
    }
};

#else

// A unit is one word of an item. `size` is in bytes, without the gaps.
struct Range {
    using Unit = Word;
    u64 from, to;
    i64 size;

    WOOTZ_FN i64 units() const { return size / sizeof(Word); }
    static WOOTZ_FN Word& word(u64 first, i64 step, u64 unit) { return reinterpret_cast<Word*>(first + unit / ITEM_WORDS * step)[unit % ITEM_WORDS]; }
    WOOTZ_FN Unit load(const Params& params, i64 unit) const { return word(from, params.from.step, unit); }
    WOOTZ_FN void store(const Params& params, i64 unit, Word value) const { word(to, params.to.step, unit) = value; }
};

#endif

// Empty unless it lies inside both operands.
WOOTZ_FN Range range_at(const Params& params, i64 index) {
    i64 begin = params.begins[index], target = params.targets[index], length = params.lengths[index];
#if ADDRESSES
    return {u64(begin), u64(target), op::max<i64>(length, 0)};
#else
    if (begin < 0 || target < 0 || length < 0 || length > params.from.len - begin || length > params.to.len - target) return {};
    return {reinterpret_cast<u64>(&params.from[begin]), reinterpret_cast<u64>(&params.to[target]), length * i64(sizeof params.from[0])};
#endif
}

// The queue's tally holds a number of chunks above its length, so that one atomic sum keeps both in
// step. Likewise, an entry holds the chunks that come before it above its range's index.
WOOTZ_FN u64 low_part(const Params& params, u64 both) { return both & ((u64(1) << params.index_bits) - 1); }

#if defined(SHORT_RANGES)

WOOTZ_ARRAY_KERNEL(wootz_copy_short_ranges, ANY_BLOCKS) {
    i64 index = i64(blockIdx.x) * THREADS + threadIdx.x;
    Range mine = index < params.lengths.len ? range_at(params, index) : Range{};
    bool is_long = mine.units() > SHORT_UNITS;
    if (warp::any(is_long)) {
        u64 claim = is_long ? u64(mine.units() + WARP_SIZE - 1) / WARP_SIZE << params.index_bits | 1 : 0;
        u64 claims = warp::inclusive_scan(claim, op::Sum{}), tally = 0;
        if (warp::lane() == WARP_SIZE - 1) tally = atomic::add(params.tally, claims);
        tally = warp::shuffle(tally, WARP_SIZE - 1) + claims - claim;
        if (is_long) params.queue[low_part(params, tally)] = tally - low_part(params, tally) + index;
    }
    int units = is_long ? 0 : mine.units(), end = warp::inclusive_scan(units, op::Sum{}), total = warp::shuffle(end, WARP_SIZE - 1);
    for (int first = 0; first < total; first += 2 * WARP_SIZE) {
        Range ranges[2];
        Range::Unit loaded[2];
        int places[2];
        WOOTZ_UNROLL for (int u = 0; u < 2; ++u) {
            int unit = first + u * WARP_SIZE + warp::lane(), owner = 0;
            WOOTZ_UNROLL for (int step = WARP_SIZE / 2; step > 0; step /= 2) owner += warp::shuffle(end, owner + step - 1) <= unit ? step : 0;
            ranges[u] = {warp::shuffle(mine.from, owner), warp::shuffle(mine.to, owner), warp::shuffle(int(mine.size), owner)};
            places[u] = unit - warp::shuffle(end - units, owner);
            if (unit < total) loaded[u] = ranges[u].load(params, places[u]);
        }
        WOOTZ_UNROLL for (int u = 0; u < 2; ++u) {
            if (first + u * WARP_SIZE + warp::lane() < total) ranges[u].store(params, places[u], loaded[u]);
        }
    }
}

#else

WOOTZ_ARRAY_KERNEL(wootz_copy_long_ranges, BLOCKS) {
    u64 chunks = *params.tally >> params.index_bits, queued = low_part(params, *params.tally);
    u64 warps = u64(gridDim.x) * (THREADS / WARP_SIZE), share = (chunks + warps - 1) / warps;
    i64 begin = (warp::index() * u64(gridDim.x) + blockIdx.x) * share, end = op::min<i64>(begin + share, chunks);
    if (begin >= end) return;
    auto first_chunk = [&](u64 entry) { return i64(params.queue[entry] >> params.index_bits); };
    u64 entry = partition_point<u64>(1, queued, [&](u64 entry) { return first_chunk(entry) <= begin; }) - 1;
    for (; entry < queued && first_chunk(entry) < end; ++entry) {
        Range range = range_at(params, low_part(params, params.queue[entry]));
        i64 last = op::min(range.units(), (end - first_chunk(entry)) * WARP_SIZE);
        for (i64 unit = op::max<i64>(begin - first_chunk(entry), 0) * WARP_SIZE + warp::lane(); unit < last; unit += UNROLL * WARP_SIZE) {
            Range::Unit loaded[UNROLL];
            WOOTZ_UNROLL for (int u = 0; u < UNROLL; ++u) {
                if (unit + u * WARP_SIZE < last) loaded[u] = range.load(params, unit + u * WARP_SIZE);
            }
            WOOTZ_UNROLL for (int u = 0; u < UNROLL; ++u) {
                if (unit + u * WARP_SIZE < last) range.store(params, unit + u * WARP_SIZE, loaded[u]);
            }
        }
    }
}

#endif

}  // namespace wootz
