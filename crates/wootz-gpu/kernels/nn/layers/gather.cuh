// Pooling, resampling and their gradients. A thread gathers a pack of channels for its places of `y`
// from the places of `x` that links.cuh gives along each of three axes.

namespace wootz {

struct Tap {
    // One that does not exist stands at the nearest that does, so that every load is safe and none waits for a branch.
    Index number, nearest;
};

// Goes backwards, so that the last to win a maximum is the first.
template <class Axis, class Visit> WOOTZ_FN void for_each_tap(const Axis& axis, Visit visit) {
    if constexpr (Axis::TAPS > 0) {
        WOOTZ_UNROLL for (int tap = Axis::TAPS - 1; tap >= 0; --tap) visit(Tap{tap, op::min<Index>(op::max<Index>(tap, axis.begin), axis.end - 1)});
    } else {
        WOOTZ_NO_UNROLL for (Index tap = axis.end - 1; tap >= axis.begin; --tap) visit(Tap{tap, tap});
    }
}

using X = decltype(Params::x)::T;

struct Gather {
    static constexpr int OWN = Axis0::SPAN * Axis1::SPAN * Axis2::SPAN;
    const Params& params;
    Place start;
    Axis0 depth;
    Axis1 height;
    Axis2 width;

    WOOTZ_FN Gather(const Params& params, const Place& start)
        : params(params), start(start), depth(params.axes[0], params.cell0.offset(start)), height(params.axes[1], params.cell1.offset(start)),
          width(params.axes[2], params.cell2.offset(start)) {}

    WOOTZ_FN bool has_taps() const { return depth.begin < depth.end && height.begin < height.end && width.begin < width.end; }

    WOOTZ_FN Place moved(Index d, Index h, Index w) const {
        Place place = start;
        place.at.advance(params.steps.digits[0].strides, d), place.at.advance(params.steps.digits[1].strides, h), place.at.advance(params.steps.digits[2].strides, w);
        return place;
    }

    // Counts the forward problem's inputs in row-major order.
    WOOTZ_FN Index position(Index d, Index h, Index w) const { return (d * Index(params.axes[1].inputs) + h) * Index(params.axes[2].inputs) + w; }

    template <class Visit> WOOTZ_FN void for_each(Visit visit) const {
        if (!has_taps()) return;
        for_each_tap(depth, [&](Tap d) {
            for_each_tap(height, [&](Tap h) {
                for_each_tap(width, [&](Tap w) { visit(d, h, w, moved(depth.place(d.nearest), height.place(h.nearest), width.place(w.nearest))); });
            });
        });
    }

    template <class Visit> static WOOTZ_FN void for_each_own(Visit visit) {
        WOOTZ_UNROLL for (int i = 0; i < OWN; ++i) visit(i, i / Axis2::SPAN / Axis1::SPAN, i / Axis2::SPAN % Axis1::SPAN, i % Axis2::SPAN);
    }

    // Seeing a tap twice does a maximum no harm.
    template <class T> WOOTZ_FN void greatest() const {
        Pack<T, WIDTH> best = repeated(op::Greatest::identity<T>());
        Pack<Index, WIDTH> positions = repeated<Index>(-1);
        for_each([&](Tap d, Tap h, Tap w, const Place& from) {
            Pack<T, WIDTH> x = params.x.template read<T>(from);
            Index here = position(depth.place(d.nearest), height.place(h.nearest), width.place(w.nearest));
            WOOTZ_UNROLL for (int i = 0; i < WIDTH; ++i) {
                bool wins = (x[i] >= best[i]) | (x[i] != x[i]);
                best[i] = wins ? x[i] : best[i], positions[i] = wins ? here : positions[i];
            }
        });
        params.y.write(start, best), params.indices.write(start, positions);
    }

    // With no positions to keep, one instruction takes two 16-bit channels. It would not keep a lone tap's NaN as it is.
    static constexpr bool IN_PAIRS = WOOTZ_SM >= 80 && (is_same<X, f16> || is_same<X, bf16>) && WIDTH > 1 && Axis2::TAPS != 1 && !decltype(Params::indices)::PRESENT;

    template <class T> WOOTZ_FN void greatest_in_pairs() const {
#if WOOTZ_SM >= 80
        using Pairs = Pack<u32, sizeof(T) * WIDTH / 4>;
        auto best = bit_cast<Pairs>(repeated(convert<T>(op::Greatest::identity<f32>())));
        for_each([&](Tap, Tap, Tap, const Place& from) {
            auto x = bit_cast<Pairs>(params.x.words(from));
            WOOTZ_UNROLL for (int i = 0; i < WIDTH / 2; ++i) {
                if constexpr (is_same<T, f16>) asm("max.NaN.f16x2 %0, %0, %1;" : "+r"(best[i]) : "r"(x[i]));
                else asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(best[i]) : "r"(x[i]));
            }
        });
        params.y.write(start, bit_cast<Pack<T, WIDTH>>(best));
#endif
    }

    // With `indices`, a tap counts only towards the place that it names.
    WOOTZ_FN void sum() const {
        Values sums[OWN] = {};
        for_each([&](Tap d, Tap h, Tap w, const Place& from) {
            bool exists = d.number == d.nearest && h.number == h.nearest && w.number == w.nearest;
            Values term = params.x.read(from) * (depth.weight(d.nearest) * height.weight(h.nearest) * width.weight(w.nearest));
            Pack<Index, WIDTH> named = params.indices.read<Index>(from);
            for_each_own([&](int own, int i, int j, int k) {
                bool counts = exists && depth.links(d.number, i) && height.links(h.number, j) && width.links(w.number, k);
                Index here = position(depth.own + i, height.own + j, width.own + k);
                WOOTZ_UNROLL for (int c = 0; c < WIDTH; ++c) {
                    if (counts & (!params.indices.PRESENT || named[c] == here)) sums[own][c] += term[c];
                }
            });
        });
        Number divisor = has_taps() ? depth.divisor() * height.divisor() * width.divisor() * Number(DIVISOR) : 1;
        for_each_own([&](int own, int i, int j, int k) {
            // In 16 bits, the reciprocal's rounding does not show.
            Values result = sizeof(*params.y.first) == 2 ? sums[own] * (1 / divisor) : divided<false>(sums[own], divisor);
            if (is_inside<0>(depth, i) && is_inside<1>(height, j) && is_inside<2>(width, k)) params.y.write(moved(ahead(depth, i), ahead(height, j), ahead(width, k)), result);
        });
    }

    template <int AXIS, class Axis> WOOTZ_FN bool is_inside(const Axis& axis, int i) const {
        return Axis::SPAN == 1 || (axis.own + i >= 0 && axis.own + i < Index(params.axes[AXIS].inputs));
    }

    // From the start of its cell, where the loops stand, to one of a thread's own places.
    template <class Axis> static WOOTZ_FN Index ahead(const Axis& axis, int i) {
        return Axis::SPAN == 1 ? 0 : i - (Axis::SPAN - axis.own % Axis::SPAN) % Axis::SPAN;
    }
};

WOOTZ_ARRAY_KERNEL(wootz_gather, ANY_BLOCKS) {
    if (thread_in_grid() >= params.loops.size) return;
    Gather gather(params, {params.loops.locate(thread_in_grid())});
    if constexpr (!GREATEST) gather.sum();
    else if constexpr (Gather::IN_PAIRS) gather.greatest_in_pairs<X>();
    else gather.greatest<Seen<X>>();
}

}  // namespace wootz
