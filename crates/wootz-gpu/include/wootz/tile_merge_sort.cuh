// A stable sort of a blocked tile by any comparator. An odd N is fastest.
#pragma once
#include "search.cuh"
#include "tile.cuh"

namespace wootz::tile {

// `Value` is left out where only keys are sorted.
template <class Key, int THREADS, int N, class Value = Key> union MergeSortStorage {
    // A merge reads ahead of its sequences' ends.
    Key keys[THREADS * N + N + 1];
    Value values[THREADS * N];
};

namespace detail {

// Gives this thread N keys of the merge of `from[begin, middle)` and `from[middle, end)`, from the one
// at `first` on, and where they were. Those past `end` are unspecified.
template <class Key, int N, class Less>
WOOTZ_FN void merge(const Key* from, int begin, int middle, int end, int first, Key (&keys)[N], int (&sources)[N], Less less) {
    int a = begin + merge_path(from + begin, middle - begin, from + middle, end - middle, first - begin, less), b = middle + first - a;
    Key from_a = from[a], from_b = from[b];
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) {
        bool takes_b = b < end && (a >= middle || less(from_b, from_a));
        keys[i] = takes_b ? from_b : from_a;
        sources[i] = takes_b ? b++ : a++;
        Key next = from[sources[i] + 1];
        if (takes_b) from_b = next;
        else from_a = next;
    }
}

template <class T> WOOTZ_FN void swap(T& a, T& b) {
    T first = a;
    a = b, b = first;
}

// Only neighbours change places, which keeps equal keys in order.
template <bool PAIRS, class Key, class Value, int N, class Less> WOOTZ_FN void sort_in_thread(Key (&keys)[N], Value (&values)[N], Less less, int count) {
    WOOTZ_UNROLL for (int round = 0; round < N; ++round) {
        WOOTZ_UNROLL for (int i = round % 2 + 1; i < N; i += 2) {
            if (i < count && less(keys[i], keys[i - 1])) {
                detail::swap(keys[i], keys[i - 1]);
                if constexpr (PAIRS) detail::swap(values[i], values[i - 1]);
            }
        }
    }
}

template <bool PAIRS, class Key, int THREADS, int N, class Value, class Less>
WOOTZ_FN void merge_sort(MergeSortStorage<Key, THREADS, N, Value>& storage, Key (&keys)[N], Value (&values)[N], Less less, int count) {
    int mine = member<THREADS>() * N;
    auto clamped = [&](int place) { return place < count ? place : count; };
    sort_in_thread<PAIRS>(keys, values, less, count - mine);
    // Logical warps may differ in their counts, but must meet at every barrier.
    WOOTZ_NO_UNROLL for (int threads = 1; threads < THREADS; threads *= 2) {
        if (threads > 1) sync<THREADS>();
        WOOTZ_UNROLL for (int i = 0; i < N; ++i) storage.keys[mine + i] = keys[i];
        sync<THREADS>();
        int begin = (member<THREADS>() & -2 * threads) * N, sources[N];
        if (mine < count) merge(storage.keys, begin, clamped(begin + threads * N), clamped(begin + 2 * threads * N), mine, keys, sources, less);
        if constexpr (PAIRS) {
            sync<THREADS>();
            WOOTZ_UNROLL for (int i = 0; i < N; ++i) storage.values[mine + i] = values[i];
            sync<THREADS>();
            WOOTZ_UNROLL for (int i = 0; i < N; ++i) {
                if (mine + i < count) values[i] = storage.values[sources[i]];
            }
        }
    }
}

}  // namespace detail

// Sorts the first `count` keys, and leaves the others unspecified. `less(a, b)` holds if `a` goes strictly first.
template <class Key, int THREADS, int N, class Less>
WOOTZ_FN void merge_sort(MergeSortStorage<Key, THREADS, N>& storage, Key (&keys)[N], Less less, int count = THREADS * N) {
    detail::merge_sort<false>(storage, keys, keys, less, count);
}

template <class Key, int THREADS, int N, class Value, class Less>
WOOTZ_FN void merge_sort_pairs(MergeSortStorage<Key, THREADS, N, Value>& storage, Key (&keys)[N], Value (&values)[N], Less less, int count = THREADS * N) {
    detail::merge_sort<true>(storage, keys, values, less, count);
}

}  // namespace wootz::tile
