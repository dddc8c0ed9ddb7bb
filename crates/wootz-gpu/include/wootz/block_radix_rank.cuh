// Where each item of a tile goes when the tile is sorted, stably, by a digit of BITS bits.
// Items are warp-striped: each warp has a stretch of the tile, and deals it out to its lanes in turn.
#pragma once
#include "atomics.cuh"
#include "block_scan.cuh"

namespace wootz::block {

template <int THREADS, int BITS> struct RankStorage {
    static_assert(THREADS >= 1 << BITS, "each digit has a thread of its own");
    u32 counters[THREADS / WARP_SIZE][1 << BITS];
    ScanStorage<u32, THREADS> scan;
};

// The places of the items that have one digit.
struct DigitRange { u32 first, count; };

namespace detail {

// The lanes whose digit is the same as this one's.
template <int BITS> WOOTZ_FN warp::Mask peers_of(u32 digit) {
    warp::Mask peers = ~warp::Mask(0);
        WOOTZ_UNROLL for (int bit = 0; bit < BITS; ++bit) {
#if WOOTZ_SM
        // Logic instructions bound a sort, so the idle multiplier takes the complement. A block is
        // one thread high, which gives a -1 that the compiler cannot see through.
        u32 same;
        asm volatile("{ .reg .pred set; setp.ne.u32 set, %1, 0; vote.sync.ballot.b32 %0, set, 0xffffffff; @!set mad.lo.s32 %0, %0, %2, %2; }"
                     : "=&r"(same) : "r"(digit & 1 << bit), "r"(-blockDim.y));
        peers &= same;
#else
        bool set = digit >> bit & 1;
        warp::Mask votes = warp::ballot(set);
        peers &= set ? votes : ~votes;
#endif
    }
    return peers;
}

// Ranking in steps: `clear_digits`, `count_digit` for each item, `total_digit`, `settle_digits`, and
// then `place_digit` for each item in order. A warp may clear again as soon as it has placed its items.
template <int THREADS, int BITS> WOOTZ_FN void clear_digits(RankStorage<THREADS, BITS>& storage) {
    WOOTZ_UNROLL for (int i = 0; i < divided_up<1 << BITS, WARP_SIZE>; ++i) {
        int digit = i * WARP_SIZE + warp::lane();
        if (digit < 1 << BITS) storage.counters[warp::index()][digit] = 0;
    }
    warp::sync();
}

template <int THREADS, int BITS> WOOTZ_FN void count_digit(RankStorage<THREADS, BITS>& storage, u32 digit) {
    atomic::add(&storage.counters[warp::index()][digit], 1);
}

// How many items have the digit that is this thread's number.
template <int THREADS, int BITS> WOOTZ_FN u32 total_digit(RankStorage<THREADS, BITS>& storage) {
    __syncthreads();
    u32 total = 0;
    if (threadIdx.x < 1 << BITS) {
        WOOTZ_UNROLL for (auto& counters : storage.counters) total += counters[threadIdx.x];
    }
    return total;
}

// Returns that digit's first place.
template <int THREADS, int BITS> WOOTZ_FN u32 settle_digits(RankStorage<THREADS, BITS>& storage, u32 total) {
    u32 first = exclusive_scan(storage.scan, total, 0, op::Sum{}).value, next = first;
    if (threadIdx.x < 1 << BITS) {
        WOOTZ_UNROLL for (auto& counters : storage.counters) {
            u32 count = counters[threadIdx.x];
            counters[threadIdx.x] = next;
            next += count;
        }
    }
    __syncthreads();
    return first;
}

template <int THREADS, int BITS> WOOTZ_FN u32 place_digit(RankStorage<THREADS, BITS>& storage, u32 digit) {
    u32& next = storage.counters[warp::index()][digit];
    warp::Mask peers = peers_of<BITS>(digit);
    u32 place = next + warp::count(peers & warp::lanes_below());
    warp::sync();
    if ((peers & (~warp::Mask(1) << warp::lane())) == 0) next = place + 1;
    warp::sync();
    return place;
}

}  // namespace detail

// Replaces each digit by its item's place. Thread d gets the range of digit d, and the others an empty one.
template <int THREADS, int BITS, int N> WOOTZ_FN DigitRange radix_rank(RankStorage<THREADS, BITS>& storage, u32 (&digits)[N]) {
    detail::clear_digits(storage);
    WOOTZ_UNROLL for (u32 digit : digits) detail::count_digit(storage, digit);
    u32 count = detail::total_digit(storage), first = detail::settle_digits(storage, count);
    WOOTZ_UNROLL for (u32& digit : digits) digit = detail::place_digit(storage, digit);
    return {first, count};
}

}  // namespace wootz::block
