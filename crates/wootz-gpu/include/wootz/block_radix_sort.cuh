// A stable sort of a blocked tile of numbers, in the order of `rank_of`: -0 ties with +0, and NaN is greatest.
#pragma once
#include "block_radix_rank.cuh"
#include "rank.cuh"
#include "tile.cuh"

namespace wootz::block {

// `Value` is left out where only keys are sorted.
template <class Key, int THREADS, int N, class Value = Key> struct RadixSortStorage {
    static_assert(is_integer<Key> || wootz::detail::is_float_key<Key>, "keys are integers, float or double");
    static constexpr int BITS = THREADS >= 256 ? 8 : THREADS >= 128 ? 7 : THREADS >= 64 ? 6 : 5;
    RankStorage<THREADS, BITS> ranks;
    union {
        tile::ExchangeStorage<Key, THREADS, N> keys;
        tile::ExchangeStorage<Value, THREADS, N> values;
    };
};

// Only the bits from `first_bit` up to, but not including, `end_bit` of a rank are compared.
struct RadixOrder {
    bool descending = false;
    int first_bit = 0, end_bit = 64;
};

namespace detail {

template <int N> WOOTZ_FN int warp_striped_place(int i) { return (warp::index() * N + i) * WARP_SIZE + warp::lane(); }

template <class T, int THREADS, int N> WOOTZ_FN void move_to(tile::ExchangeStorage<T, THREADS, N>& storage, T (&items)[N], const u32 (&places)[N], bool to_blocked) {
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) storage[places[i]] = items[i];
    __syncthreads();
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) items[i] = storage[to_blocked ? threadIdx.x * N + i : warp_striped_place<N>(i)];
}

template <bool PAIRS, class Key, int THREADS, int N, class Value>
WOOTZ_FN void radix_sort(RadixSortStorage<Key, THREADS, N, Value>& storage, Key (&keys)[N], Value (&values)[N], RadixOrder order, int count) {
    constexpr int BITS = RadixSortStorage<Key, THREADS, N, Value>::BITS;
    int end_bit = op::min<int>(order.end_bit, 8 * sizeof(Key));
    u32 places[N];
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) places[i] = threadIdx.x * N + i;
    WOOTZ_NO_UNROLL for (int bit = order.first_bit;; bit += BITS) {
        move_to(storage.keys, keys, places, bit >= end_bit);
        if constexpr (PAIRS) __syncthreads(), move_to(storage.values, values, places, bit >= end_bit);
        if (bit >= end_bit) return;
        u32 highest = (1 << op::min(BITS, end_bit - bit)) - 1;
        WOOTZ_UNROLL for (int i = 0; i < N; ++i) {
            u32 digit = (u32(rank_of(keys[i]) >> bit) ^ (order.descending ? ~0u : 0)) & highest;
            places[i] = warp_striped_place<N>(i) < count ? digit : highest;
        }
        radix_rank(storage.ranks, places);
    }
}

}  // namespace detail

// Sorts the first `count` keys, and leaves the others where they are.
template <class Key, int THREADS, int N>
WOOTZ_FN void radix_sort(RadixSortStorage<Key, THREADS, N>& storage, Key (&keys)[N], RadixOrder order = {}, int count = THREADS * N) {
    detail::radix_sort<false>(storage, keys, keys, order, count);
}

template <class Key, int THREADS, int N, class Value>
WOOTZ_FN void radix_sort_pairs(RadixSortStorage<Key, THREADS, N, Value>& storage, Key (&keys)[N], Value (&values)[N], RadixOrder order = {}, int count = THREADS * N) {
    detail::radix_sort<true>(storage, keys, values, order, count);
}

}  // namespace wootz::block
