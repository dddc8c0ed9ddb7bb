// What the launches of a merge sort share. Tiles are sorted first, and each pass then merges runs of
// twice as many tiles. A row or segment goes back and forth between the output and a spare copy for
// just the passes that it needs, starting where that makes it end in the output.
#pragma once

namespace wootz {

struct Span {
    i64 begin, end;

    WOOTZ_FN i64 clamp(i64 place) const { return op::min(op::max(place, begin), end); }
    WOOTZ_FN int passes() const { return begin < end ? 64 - __clzll(begin / TILE ^ (end - 1) / TILE) : 0; }
};

#if HAS_SEGMENTS
// Offsets may be anything, but this lies inside the sequence.
WOOTZ_FN Span segment(const Params& params, i64 index) {
    Span whole = {0, params.source.len};
    i64 begin = whole.clamp(params.begins[index]);
    return {begin, op::max(begin, whole.clamp(params.ends[index]))};
}

// Of a boundary between tiles: the first segment that ends after it, and that one's span if it begins before.
struct Boundary {
    i64 next;
    Span across;
};

WOOTZ_FN Boundary& boundary(const Params& params, i64 tile) { return reinterpret_cast<Boundary*>(params.boundaries)[tile]; }
#endif

template <class Output, class T> WOOTZ_FN Sequence<T, Output::PACKED, alignof(T)> side(const Output& output, T* spare, bool is_spare, i64 row) {
    if (is_spare) return {spare + row * output.len, sizeof(T)};
    return output.row(row).from(0);
}

}  // namespace wootz
