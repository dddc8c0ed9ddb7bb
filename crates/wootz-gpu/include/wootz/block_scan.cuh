// Reductions and scans over a block. The operator must be associative, but need not commute.
// Every thread gets the total. A thread's `items` are neighbours, and are scanned in place.
#pragma once
#include "warp_scan.cuh"

namespace wootz::block {

template <class T, int THREADS> struct ScanStorage {
    static_assert(THREADS % WARP_SIZE == 0, "a block is whole warps");
    T warps[THREADS / WARP_SIZE], prefix;
};

template <class T> struct Scanned { T value, total; };

namespace detail {

template <class T, int N, class Op> WOOTZ_FN T fold(const T (&items)[N], Op op) {
    T total = items[0];
    WOOTZ_UNROLL for (int i = 1; i < N; ++i) total = op(total, items[i]);
    return total;
}

// Takes each warp's total from its last lane, and folds those before this warp, if there are any.
template <class T, int THREADS, class Op> WOOTZ_FN Scanned<T> earlier_warps(ScanStorage<T, THREADS>& storage, T value, Op op) {
    if (warp::lane() == WARP_SIZE - 1) storage.warps[warp::index()] = value;
    __syncthreads();
    T total = storage.warps[0], before = total;
    WOOTZ_UNROLL for (int i = 1; i < THREADS / WARP_SIZE; ++i) {
        if (i == warp::index()) before = total;
        total = op(total, storage.warps[i]);
    }
    return {before, total};
}

// Folds the threads before this one, if there are any.
template <class T, int THREADS, class Op> WOOTZ_FN Scanned<T> earlier_threads(ScanStorage<T, THREADS>& storage, T value, Op op) {
    value = warp::inclusive_scan(value, op);
    Scanned<T> earlier = earlier_warps(storage, value, op);
    T lanes = warp::shuffle_up(value, 1);
    if (warp::lane() > 0) earlier.value = warp::index() == 0 ? lanes : T(op(earlier.value, lanes));
    return earlier;
}

// The same, with the first warp's `prefix(total)` in front.
template <class T, int THREADS, class Op, class Prefix>
WOOTZ_FN Scanned<T> earlier_threads_after(ScanStorage<T, THREADS>& storage, T value, Op op, Prefix& prefix) {
    Scanned<T> earlier = earlier_threads(storage, value, op);
    if (warp::index() == 0) {
        T answer = prefix(earlier.total);
        if (warp::lane() == 0) storage.prefix = answer;
    }
    __syncthreads();
    return {threadIdx.x == 0 ? storage.prefix : T(op(storage.prefix, earlier.value)), earlier.total};
}

template <class T, int N, class Op> WOOTZ_FN void accumulate(T (&items)[N], Op op) {
    WOOTZ_UNROLL for (int i = 1; i < N; ++i) items[i] = op(items[i - 1], items[i]);
}

template <class T, int N, class Op> WOOTZ_FN void accumulate_exclusively(T (&items)[N], T running, Op op) {
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) {
        T item = items[i];
        items[i] = running;
        running = op(running, item);
    }
}

}  // namespace detail

template <class T, int THREADS, class Op> WOOTZ_FN T reduce(ScanStorage<T, THREADS>& storage, Exactly<T> value, Op op) {
    return detail::earlier_warps(storage, warp::reduce(value, op), op).total;
}

template <class T, int THREADS, int N, class Op> WOOTZ_FN T reduce(ScanStorage<T, THREADS>& storage, const T (&items)[N], Op op) {
    return reduce(storage, detail::fold(items, op), op);
}

template <class T, int THREADS, class Op> WOOTZ_FN Scanned<T> inclusive_scan(ScanStorage<T, THREADS>& storage, Exactly<T> value, Op op) {
    value = warp::inclusive_scan(value, op);
    Scanned<T> earlier = detail::earlier_warps(storage, value, op);
    return {warp::index() == 0 ? value : T(op(earlier.value, value)), earlier.total};
}

// The total leaves out `initial`.
template <class T, int THREADS, class Op>
WOOTZ_FN Scanned<T> exclusive_scan(ScanStorage<T, THREADS>& storage, Exactly<T> value, Exactly<T> initial, Op op) {
    Scanned<T> earlier = detail::earlier_threads(storage, value, op);
    return {threadIdx.x == 0 ? initial : T(op(initial, earlier.value)), earlier.total};
}

template <class T, int THREADS, int N, class Op> WOOTZ_FN T inclusive_scan(ScanStorage<T, THREADS>& storage, T (&items)[N], Op op) {
    Scanned<T> earlier = detail::earlier_threads(storage, detail::fold(items, op), op);
    if (threadIdx.x > 0) items[0] = op(earlier.value, items[0]);
    detail::accumulate(items, op);
    return earlier.total;
}

template <class T, int THREADS, int N, class Op>
WOOTZ_FN T exclusive_scan(ScanStorage<T, THREADS>& storage, T (&items)[N], Exactly<T> initial, Op op) {
    Scanned<T> earlier = exclusive_scan(storage, detail::fold(items, op), initial, op);
    detail::accumulate_exclusively(items, earlier.value, op);
    return earlier.total;
}

// In these two, the whole first warp calls `prefix(total)`, and its first lane's answer goes in front
// of the items. That carries a scan from one tile to the next.
template <class T, int THREADS, int N, class Op, class Prefix>
WOOTZ_FN T inclusive_scan_after(ScanStorage<T, THREADS>& storage, T (&items)[N], Op op, Prefix&& prefix) {
    Scanned<T> earlier = detail::earlier_threads_after(storage, detail::fold(items, op), op, prefix);
    items[0] = op(earlier.value, items[0]);
    detail::accumulate(items, op);
    return earlier.total;
}

template <class T, int THREADS, int N, class Op, class Prefix>
WOOTZ_FN T exclusive_scan_after(ScanStorage<T, THREADS>& storage, T (&items)[N], Op op, Prefix&& prefix) {
    Scanned<T> earlier = detail::earlier_threads_after(storage, detail::fold(items, op), op, prefix);
    detail::accumulate_exclusively(items, earlier.value, op);
    return earlier.total;
}

}  // namespace wootz::block
