// What needs the items next to a thread's own, in a blocked tile. `before` and `after` point at the
// items next to the tile, or are null if there are none.
#pragma once
#include "tile.cuh"

namespace wootz::tile {

template <class T, int THREADS> struct NeighbourStorage { T values[THREADS]; };

// The value of thread `source`, which wraps around the tile's ends.
template <class T, int THREADS> WOOTZ_FN T shuffle(NeighbourStorage<T, THREADS>& storage, Exactly<T> value, int source) {
    storage.values[member<THREADS>()] = value;
    sync<THREADS>();
    return storage.values[(source % THREADS + THREADS) % THREADS];
}

namespace detail {

// Calls `visit(i, neighbour)` for each item that has a neighbour STEP places on. That may change item `i`.
template <int STEP, class T, int THREADS, int N, class Visit>
WOOTZ_FN void visit_neighbours(NeighbourStorage<T, THREADS>& storage, const T (&items)[N], const T* outside, Visit visit) {
    constexpr int NEAR = STEP < 0 ? 0 : N - 1, FAR = N - 1 - NEAR;
    int source = member<THREADS>() + STEP;
    T theirs = tile::shuffle(storage, items[FAR], source);
    WOOTZ_UNROLL for (int i = FAR; i != NEAR; i += STEP) visit(i, items[i + STEP]);
    if (u32(source) < THREADS) visit(NEAR, theirs);
    else if (outside) visit(NEAR, *outside);
}

}  // namespace detail

// Each item moves one place up or down, and `fill` takes the place that is left.
template <class T, int THREADS, int N> WOOTZ_FN void shift_up(NeighbourStorage<T, THREADS>& storage, T (&items)[N], Exactly<T> fill) {
    detail::visit_neighbours<-1>(storage, items, &fill, [&](int i, const T& left) { items[i] = left; });
}

template <class T, int THREADS, int N> WOOTZ_FN void shift_down(NeighbourStorage<T, THREADS>& storage, T (&items)[N], Exactly<T> fill) {
    detail::visit_neighbours<1>(storage, items, &fill, [&](int i, const T& right) { items[i] = right; });
}

// Each item becomes `op(item, neighbour)`. One with no neighbour is unchanged.
template <class T, int THREADS, int N, class Op>
WOOTZ_FN void subtract_left(NeighbourStorage<T, THREADS>& storage, T (&items)[N], Op op, const Exactly<T>* before = nullptr) {
    detail::visit_neighbours<-1>(storage, items, before, [&](int i, const T& left) { items[i] = op(items[i], left); });
}

template <class T, int THREADS, int N, class Op>
WOOTZ_FN void subtract_right(NeighbourStorage<T, THREADS>& storage, T (&items)[N], Op op, const Exactly<T>* after = nullptr) {
    detail::visit_neighbours<1>(storage, items, after, [&](int i, const T& right) { items[i] = op(items[i], right); });
}

// Flags the first or the last item of each run. `same(earlier, later)` holds of neighbours in one.
template <class T, int THREADS, int N, class Same>
WOOTZ_FN void flag_heads(NeighbourStorage<T, THREADS>& storage, const T (&items)[N], bool (&heads)[N], Same same, const Exactly<T>* before = nullptr) {
    heads[0] = true;
    detail::visit_neighbours<-1>(storage, items, before, [&](int i, const T& left) { heads[i] = !same(left, items[i]); });
}

template <class T, int THREADS, int N, class Same>
WOOTZ_FN void flag_tails(NeighbourStorage<T, THREADS>& storage, const T (&items)[N], bool (&tails)[N], Same same, const Exactly<T>* after = nullptr) {
    tails[N - 1] = true;
    detail::visit_neighbours<1>(storage, items, after, [&](int i, const T& right) { tails[i] = !same(items[i], right); });
}

}  // namespace wootz::tile
