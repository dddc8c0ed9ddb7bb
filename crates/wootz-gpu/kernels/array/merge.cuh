// Two sorted operands as one.

namespace wootz {

struct Job {
    const Params& params;
    i64 a_len, b_len, first;
    int count;

    WOOTZ_FN Job(const Params& params, i64 tile)
        : params(params), a_len(params.a.len), b_len(params.b.len), first(tile * TILE), count(op::min<i64>(TILE, a_len + b_len - first)) {}

    WOOTZ_FN Key key(bool of_a, i64 i) const { return *(of_a ? &params.a[i] : &params.b[i]); }
    WOOTZ_FN void set_key(i64 i, const Key& key) const { params.keys[i] = key; }
#if HAS_VALUES
    WOOTZ_FN const Word* value(bool of_a, i64 i) const { return reinterpret_cast<Word*>(of_a ? &params.a_values[i] : &params.b_values[i]); }
    WOOTZ_FN Word* new_value(i64 i) const { return reinterpret_cast<Word*>(&params.values[i]); }
#endif
};

}  // namespace wootz

#include "merging.cuh"
