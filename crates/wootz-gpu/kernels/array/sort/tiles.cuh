// The lists of work that classify.cuh makes of segments. Rows need none.
#pragma once
#include "span.cuh"

namespace wootz {

// Places in `params.counts`. Before the first come the lists of the networks, smallest first.
constexpr int WHOLE_LIST = LISTS - 1, TILE_COUNT = LISTS, HISTOGRAM_COUNT = LISTS + 1;

// Part of a long span, which looks back at the tiles before it.
struct Tile {
    Span span;
    u32 number, histogram;
};

template <class P> WOOTZ_FN i64 listed(const P& params, int list) {
    return clamped(params.counts[list], 0, params.list_starts[list + 1] - params.list_starts[list]);
}

template <class P> WOOTZ_FN Span listed_span(const P& params, int list, i64 place) {
    return span_at(params, params.lists[params.list_starts[list] + place]);
}

template <class P> WOOTZ_FN u32 tile_count(const P& params) {
    if constexpr (SEGMENTED) return clamped(params.counts[TILE_COUNT], 0, params.tile_capacity);
    else return params.tile_capacity;
}

template <class P> WOOTZ_FN Tile tile_at(const P& params, u32 index) {
    if constexpr (SEGMENTED) {
        return reinterpret_cast<const Tile*>(params.tiles)[index];
    } else {
        u32 row = index / u32(params.row_tiles);
        return {span_at(params, row), index - row * u32(params.row_tiles), row};
    }
}

}  // namespace wootz
