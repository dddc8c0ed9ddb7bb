// A tile is N items in each of THREADS threads, which are a whole block or a logical warp. It is
// *blocked* if thread t holds items t * N + i, and *striped* if it holds items t + i * THREADS.
// This file loads, stores and rearranges tiles.
#pragma once
#include "memory.cuh"
#include "warp.cuh"

namespace wootz::tile {

// The thread's place among those that share its tile.
template <int THREADS> WOOTZ_FN int member() {
    static_assert(THREADS % WARP_SIZE == 0 || WARP_SIZE % THREADS == 0, "a tile belongs to whole warps, or to a logical one");
    return threadIdx.x % THREADS;
}

template <int THREADS> WOOTZ_FN void sync() {
    if constexpr (THREADS > WARP_SIZE) __syncthreads();
    else warp::sync();
}

template <class T, int THREADS, int N> struct ExchangeStorage {
    // Blocked accesses an even number of items apart would meet in a few banks.
    static constexpr int PADDED = N % 2 == 0;
    T items[THREADS * N + PADDED * (THREADS * N / 32)];

    WOOTZ_FN T& operator[](u32 i) { return items[i + PADDED * (i / 32)]; }
};

namespace detail {

template <bool STRIPED, int THREADS, int N> WOOTZ_FN int place(int i) { return STRIPED ? member<THREADS>() + i * THREADS : member<THREADS>() * N + i; }

template <bool TO_STRIPED, class T, int THREADS, int N, class Rank>
WOOTZ_FN void exchange(ExchangeStorage<T, THREADS, N>& storage, T (&items)[N], Rank rank) {
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) {
        if (rank(i) >= 0) storage[rank(i)] = items[i];
    }
    sync<THREADS>();
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) items[i] = storage[place<TO_STRIPED, THREADS, N>(i)];
}

// The most neighbours, out of N, that one instruction can move.
template <class T, int N> constexpr int pack_width = (sizeof(T) & (sizeof(T) - 1)) != 0 || sizeof(T) > 8 ? 1 : lesser<N & -N, 16 / sizeof(T)>;

template <int N, class T> WOOTZ_FN bool moves_in_packs(const T* first, int left) {
    return left >= N && reinterpret_cast<u64>(first) % (sizeof(T) * pack_width<T, N>) == 0;
}

}  // namespace detail

template <class T, int THREADS, int N> WOOTZ_FN void to_striped(ExchangeStorage<T, THREADS, N>& storage, T (&items)[N]) {
    detail::exchange<true>(storage, items, [](int i) { return detail::place<false, THREADS, N>(i); });
}

template <class T, int THREADS, int N> WOOTZ_FN void to_blocked(ExchangeStorage<T, THREADS, N>& storage, T (&items)[N]) {
    detail::exchange<false>(storage, items, [](int i) { return detail::place<true, THREADS, N>(i); });
}

// In these two, item `i` goes to place `ranks[i]`, or nowhere if that is negative. A place that no
// item goes to gets an unspecified value.
template <class T, int THREADS, int N> WOOTZ_FN void scatter_to_blocked(ExchangeStorage<T, THREADS, N>& storage, T (&items)[N], const int (&ranks)[N]) {
    detail::exchange<false>(storage, items, [&](int i) { return ranks[i]; });
}

template <class T, int THREADS, int N> WOOTZ_FN void scatter_to_striped(ExchangeStorage<T, THREADS, N>& storage, T (&items)[N], const int (&ranks)[N]) {
    detail::exchange<true>(storage, items, [&](int i) { return ranks[i]; });
}

// Loads and stores touch only the tile's first `count` items. A load gives the others `fill`.
template <int THREADS, class T, int N> WOOTZ_FN void load_striped(const T* from, T (&items)[N], int count = THREADS * N, Exactly<T> fill = {}) {
    from += member<THREADS>(), count -= member<THREADS>();
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) items[i] = i * THREADS < count ? from[i * THREADS] : fill;
}

template <int THREADS, class T, int N> WOOTZ_FN void store_striped(T* to, const T (&items)[N], int count = THREADS * N) {
    to += member<THREADS>(), count -= member<THREADS>();
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) {
        if (i * THREADS < count) to[i * THREADS] = items[i];
    }
}

// These two move up to 16 bytes at once, where the address allows.
template <int THREADS, class T, int N> WOOTZ_FN void load_blocked(const T* from, T (&items)[N], int count = THREADS * N, Exactly<T> fill = {}) {
    from += member<THREADS>() * N, count -= member<THREADS>() * N;
    if constexpr (constexpr int WIDTH = detail::pack_width<T, N>; WIDTH > 1) {
        if (detail::moves_in_packs<N>(from, count)) {
            WOOTZ_UNROLL for (int i = 0; i < N; i += WIDTH) {
                Pack<T, WIDTH> pack = load_pack<WIDTH>(from + i);
                WOOTZ_UNROLL for (int j = 0; j < WIDTH; ++j) items[i + j] = pack[j];
            }
            return;
        }
    }
    load_striped<1>(from, items, count, fill);
}

template <int THREADS, class T, int N> WOOTZ_FN void store_blocked(T* to, const T (&items)[N], int count = THREADS * N) {
    to += member<THREADS>() * N, count -= member<THREADS>() * N;
    if constexpr (constexpr int WIDTH = detail::pack_width<T, N>; WIDTH > 1) {
        if (detail::moves_in_packs<N>(to, count)) {
            WOOTZ_UNROLL for (int i = 0; i < N; i += WIDTH) {
                Pack<T, WIDTH> pack;
                WOOTZ_UNROLL for (int j = 0; j < WIDTH; ++j) pack[j] = items[i + j];
                store_pack(to + i, pack);
            }
            return;
        }
    }
    store_striped<1>(to, items, count);
}

// These two go through shared memory, so that neighbouring threads touch neighbouring items.
template <class T, int THREADS, int N>
WOOTZ_FN void load_blocked(ExchangeStorage<T, THREADS, N>& storage, const T* from, T (&items)[N], int count = THREADS * N, Exactly<T> fill = {}) {
    load_striped<THREADS>(from, items, count, fill);
    to_blocked(storage, items);
}

template <class T, int THREADS, int N> WOOTZ_FN void store_blocked(ExchangeStorage<T, THREADS, N>& storage, T* to, const T (&items)[N], int count = THREADS * N) {
    T striped[N];
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) striped[i] = items[i];
    to_striped(storage, striped);
    store_striped<THREADS>(to, striped, count);
}

}  // namespace wootz::tile
