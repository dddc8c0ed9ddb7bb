// Finds a sample's position among a histogram's edges: how many of them it has reached. So position
// 0 is below the bins, or NaN, and position `bins + 1` is above them.
#pragma once
#include "wootz/search.cuh"

namespace wootz {

template <class A, class B> WOOTZ_FN bool is_below(A a, B b) {
    if constexpr (is_integer<A> && is_integer<B>) return (a < 0) != (b < 0) ? a < 0 : u64(a) < u64(b);
    else return convert<f64>(a) < convert<f64>(b);
}

template <class T> WOOTZ_FN bool reaches(T x, Edge edge, bool strict) { return strict ? is_below(edge, x) : !is_below(x, edge); }

template <class T> WOOTZ_FN T next_above(T x) { return x + 1; }
WOOTZ_FN f32 next_above(f32 x) { return ::nextafterf(x, op::Least::identity<f32>()); }
WOOTZ_FN f64 next_above(f64 x) { return ::nextafter(x, op::Least::identity<f64>()); }

// One row's edges.
struct Edges {
    Position bins;
    bool closed;
#if defined(EVEN_BINS)
    f64 low, high, step;

    WOOTZ_FN Edges(const Params& params, i64 row) : bins(params.counts.len), closed(params.closed) {
        int pair = params.scalar_count > 2 ? 2 * row - params.first_scalar : 0;
        low = params.bounds[pair], high = params.bounds[pair + 1], step = (high - low) / f64(bins);
    }

    // The product is rounded before the sum, as it is on the host.
    WOOTZ_FN Edge operator[](Position k) const {
#if WOOTZ_SM
        f64 offset = __dmul_rn(f64(k), step);
#else
        f64 offset = f64(k) * step;
        settle(offset);
#endif
        return convert<Edge>(k == bins ? high : offset + low);
    }
#else
    decltype(Params{}.edges.row(0)) given;

    WOOTZ_FN Edges(const Params& params, i64 row) : bins(params.counts.len), closed(params.closed), given(params.edges.row(row)) {}
    WOOTZ_FN Edge operator[](Position k) const { return given[k]; }
#endif

    // Whether a sample that equals this edge falls short of it.
    WOOTZ_FN bool is_strict(Position k) const { return closed && k == bins; }
};

// Works from the edges themselves: tries where even ones would put a sample, and then bisects.
struct EdgeSearch {
    Edges edges;
    f64 origin, scale;
    // A guess that is nearer than this to the middle of a bin is right.
    f64 certainty = 0;

    WOOTZ_FN explicit EdgeSearch(const Edges& of) : edges(of) {
#if defined(EVEN_BINS)
        origin = of.low, scale = 1 / of.step;
        // Several times what rounding may do to an edge or a guess, unless the numbers are subnormal or overflow.
        f64 size = ::fmax(::fabs(of.low), ::fabs(of.high)), error = size * (sizeof(Edge) == 4 ? 0x1p-22 : 0x1p-48);
        if (sizeof(Edge) >= 4 && size > 0x1p-100 && size < 0x1p100) certainty = 0.5 - error * scale;
#else
        origin = convert<f64>(of[0]), scale = f64(of.bins) / (convert<f64>(of[of.bins]) - origin);
#endif
    }

    WOOTZ_FN Position operator()(Sample x) const {
        f64 number = convert<f64>(x);
        if (number != number) return 0;
        f64 guess = (number - origin) * scale;
        Position low = 0, high = edges.bins + 1, probe = guess > 0 ? Position(guess < f64(edges.bins) ? guess : f64(edges.bins)) : 0;
        if (::fabs(guess - f64(probe) - 0.5) < certainty) return probe + 1;
        WOOTZ_NO_UNROLL for (int tries = 1; low < high; ++tries) {
            bool reached = reaches(x, edges[probe], edges.is_strict(probe));
            if (reached) low = probe + 1;
            else high = probe;
            probe = tries > 2 ? low + (high - low) / 2 : reached ? low : high - 1;
        }
        return low;
    }
};

// The least key that reaches an edge. If none does, returns false and gives the greatest.
template <class K> WOOTZ_FN bool least_reaching(Edge edge, bool strict, K& key) {
    key = op::Least::identity<K>();
    if (!reaches(key, edge, strict)) return false;
    if constexpr (is_integer<Edge> && is_integer<K>) key = is_below(edge, lowest_integer<K>) ? lowest_integer<K> : K(edge);
    else key = convert<K>(convert<f64>(edge));
    if (!reaches(key, edge, strict)) key = next_above(key);
    return true;
}

// One row's edges in shared memory, each as the least key that reaches it.
//
// A key's cell is the edge that would be nearest if they were even. That is only a guess, but it
// never falls as the key rises. So if every edge is in its own cell, one comparison finds a position.
// If not, a directory says which edges are in each cell.
template <class K> struct EdgeTable {
    const K* keys;
    u16* directory;
    u32 bins, reachable;
    K origin;
    f32 scale;

    WOOTZ_FN EdgeTable(const K* keys, u16* directory, u32 bins, u32 reachable)
        : keys(keys), directory(directory), bins(bins), reachable(reachable), origin(keys[0]), scale(1 / distance(keys[bins])) {
        if (!(scale > 0 && scale < op::Least::identity<f32>())) scale = 0;
    }

    WOOTZ_FN f32 distance(K key) const {
        if constexpr (is_real<K>) return f32(key - origin);
        else if constexpr (sizeof(K) == 4) return f32(u32(op::max(key, origin)) - u32(origin));
        else return f32(u64(op::max(key, origin)) - u64(origin));
    }

    // Adding 2^23 leaves a whole number in the low bits, much faster than a conversion does.
    WOOTZ_FN u32 cell(K key) const {
#if WOOTZ_SM
        f32 fraction = __saturatef(distance(key) * scale);
#else
        f32 fraction = ::fminf(::fmaxf(distance(key) * scale, 0), 1);
#endif
        return bit_cast<u32>(::fmaf(fraction, f32(bins), 0x1p23f)) - bit_cast<u32>(0x1p23f);
    }

    WOOTZ_FN u32 position_by_cell(K key) const {
        u32 nearest = cell(key);
        return op::min(nearest + (keys[nearest] <= key), reachable);
    }

    WOOTZ_FN void write_directory(u32 entry) const {
        directory[entry] = partition_point(0u, bins + 1, [&](u32 k) { return cell(keys[k]) < entry; });
    }

    WOOTZ_FN u32 position_by_directory(K key) const {
        u32 nearest = cell(key);
        return op::min(partition_point<u32>(directory[nearest], directory[nearest + 1], [&](u32 k) { return keys[k] <= key; }), reachable);
    }
};

}  // namespace wootz
