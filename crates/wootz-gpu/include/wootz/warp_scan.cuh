// Reductions and scans over each WIDTH lanes. The operator must be associative, but need not commute.
#pragma once
#include "operators.cuh"
#include "warp.cuh"

namespace wootz::warp {

// Every lane gets the result.
template <int WIDTH = WARP_SIZE, class T, class Op> WOOTZ_FN T reduce(T value, Op op) {
    constexpr bool SUM = is_same<Op, op::Sum>, LEAST = is_same<Op, op::Least>, GREATEST = is_same<Op, op::Greatest>;
#if WOOTZ_SM >= 80
    if constexpr (WIDTH == WARP_SIZE && (is_same<T, u32> || is_same<T, i32>)) {
        if constexpr (SUM) return __reduce_add_sync(~0u, value);
        if constexpr (LEAST) return __reduce_min_sync(~0u, value);
        if constexpr (GREATEST) return __reduce_max_sync(~0u, value);
    }
#endif
    constexpr bool COMMUTES = (SUM || LEAST || GREATEST) && (is_integer<T> || is_real<T>);
    WOOTZ_UNROLL for (int bit = 1; bit < WIDTH; bit *= 2) {
        T other = shuffle_xor(value, bit);
        bool later = !COMMUTES && lane() & bit;
        value = op(later ? other : value, later ? value : other);
    }
    return value;
}

template <int WIDTH = WARP_SIZE, class T, class Op> WOOTZ_FN T inclusive_scan(T value, Op op) {
    WOOTZ_UNROLL for (int distance = 1; distance < WIDTH; distance *= 2) {
        T before = shuffle_up<WIDTH>(value, distance);
        if (lane() % WIDTH >= distance) value = op(before, value);
    }
    return value;
}

template <int WIDTH = WARP_SIZE, class T, class Op> WOOTZ_FN T exclusive_scan(T value, Exactly<T> initial, Op op) {
    T before = shuffle_up<WIDTH>(inclusive_scan<WIDTH>(value, op), 1);
    return lane() % WIDTH == 0 ? initial : T(op(initial, before));
}

// Starts again at each lane that is a `head`.
template <int WIDTH = WARP_SIZE, class T, class Op> WOOTZ_FN T segmented_scan(T value, bool head, Op op) {
    int reach = lane() - last(ballot(head || lane() % WIDTH == 0) & (lanes_below() << 1 | 1));
    WOOTZ_UNROLL for (int distance = 1; distance < WIDTH; distance *= 2) {
        T before = shuffle_up(value, distance);
        if (distance <= reach) value = op(before, value);
    }
    return value;
}

// Every lane gets the result of its segment, which runs from one `head` up to the next.
template <int WIDTH = WARP_SIZE, class T, class Op> WOOTZ_FN T segmented_reduce(T value, bool head, Op op) {
    Mask tails = ballot(head || lane() % WIDTH == 0) >> 1 | Mask(1) << (WARP_SIZE - 1);
    return shuffle(segmented_scan<WIDTH>(value, head, op), first(tails & ~lanes_below()));
}

}  // namespace wootz::warp
