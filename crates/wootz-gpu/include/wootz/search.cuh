// Binary searches, by one thread.
#pragma once
#include "platform.cuh"

namespace wootz {

// The first index from `low` on, and below `high`, of which `goes_before` is false; or else `high`.
// It must not be true of any later one.
template <class Index, class Test> WOOTZ_FN Index partition_point(Index low, Exactly<Index> high, Test goes_before) {
    while (low < high) {
        Index middle = low + ((high - low) >> 1);
        if (goes_before(middle)) low = middle + 1;
        else high = middle;
    }
    return low;
}

// How many of the first `count` items of a stable merge of two sorted sequences come from `a`.
template <class Index, class A, class B, class Less>
WOOTZ_FN Index merge_path(A a, Index a_len, B b, Exactly<Index> b_len, Exactly<Index> count, Less less) {
    return partition_point<Index>(count > b_len ? count - b_len : 0, count < a_len ? count : a_len, [&](Index i) { return !less(b[count - 1 - i], a[i]); });
}

}  // namespace wootz
