// `Less`, for keys in their natural order. A comparator of the user's has that name instead.
#pragma once
#include "wootz/rank.cuh"

namespace wootz {

#if defined(NATURAL_ORDER)
struct Less {
    template <class T> WOOTZ_FN bool operator()(T first, T second) const {
        T a = DESCENDING ? second : first, b = DESCENDING ? first : second;
        if constexpr (COMPARED_BITS != Rank<T>(-1)) return (rank_of(a) & COMPARED_BITS) < (rank_of(b) & COMPARED_BITS);
        else if constexpr (is_same<T, boolean>) return rank_of(a) < rank_of(b);
        else return !(as_seen(a) >= as_seen(b)) && as_seen(a) == as_seen(a);
    }
};
#endif

}  // namespace wootz
