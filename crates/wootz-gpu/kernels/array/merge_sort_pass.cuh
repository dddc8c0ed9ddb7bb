// One pass of a merge sort.
#include "merge_sort.cuh"

namespace wootz {

// A tile has two jobs if there are segments: the one that comes into it, and the one that leaves it.
struct Job {
    const Params& params;
    i64 row, begin, a_len, b_len, first;
    int count;
    bool from_spare;

    WOOTZ_FN Job(const Params& params, i64 index) : params(params) {
#if HAS_SEGMENTS
        i64 tile = index / 2;
        Span span = boundary(params, tile + index % 2).across;
        if (index % 2 == 1 && span.begin < tile * TILE) span = {};
        row = 0;
#else
        row = decltype(Params::source)::HAS_ROWS ? u64(index) / u64(params.tiles) : 0;
        i64 tile = index - row * params.tiles;
        Span span = {0, params.source.len};
#endif
        i64 run = i64(1) << params.pass, pair = tile & -2 * run, middle = span.clamp((pair + run) * TILE);
        begin = span.clamp(pair * TILE), a_len = middle - begin, b_len = span.clamp((pair + 2 * run) * TILE) - middle;
        first = span.clamp(tile * TILE) - begin;
        count = params.pass < span.passes() ? span.clamp((tile + 1) * TILE) - begin - first : 0;
        from_spare = (span.passes() - params.pass) & 1;
    }

    WOOTZ_FN i64 place(bool of_a, i64 i) const { return begin + (of_a ? 0 : a_len) + i; }

#if HAS_VALUES
    WOOTZ_FN const Word* value(bool of_a, i64 i) const { return reinterpret_cast<Word*>(&side(params.values, params.spare_values, from_spare, row)[place(of_a, i)]); }
    WOOTZ_FN Word* new_value(i64 i) const { return reinterpret_cast<Word*>(&side(params.values, params.spare_values, !from_spare, row)[begin + i]); }
#endif
#if HAS_KEYS
    WOOTZ_FN Key key(bool of_a, i64 i) const { return side(params.keys, params.spare_keys, from_spare, row)[place(of_a, i)]; }
    WOOTZ_FN void set_key(i64 i, const Key& key) const { side(params.keys, params.spare_keys, !from_spare, row)[begin + i] = key; }
#else
    // There is no room for two copies of the keys, so indices stand for them. Bad segments leave some unwritten.
    WOOTZ_FN Key key(bool of_a, i64 i) const { return params.source.row(row)[op::min<u64>(*value(of_a, i), params.source.len - 1)]; }
    WOOTZ_FN void set_key(i64, const Key&) const {}
#endif
};

}  // namespace wootz

#include "merging.cuh"
