// Lengths of runs, as they are read and summed.
#pragma once

namespace wootz {

// Both stay between 0 and the largest i64.
struct Lengths {
    template <class T> static WOOTZ_FN i64 of(T length) { return length > 0 ? i64(op::min(u64(length), u64(highest_integer<i64>))) : 0; }
    static WOOTZ_FN i64 neutral() { return 0; }
    WOOTZ_FN i64 operator()(i64 a, i64 b) const { return of(u64(a) + u64(b)); }
};

}  // namespace wootz
