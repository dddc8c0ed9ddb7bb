// Along one axis of a pooling, a resampling or a gradient of these: which places a thread reads.
//
// A thread writes SPAN places from `own` on. Its taps run from `begin` to `end`, in order of their
// `place`. If TAPS is not 0, they are all below it, and their loop is unrolled.
#pragma once

// Of the forward problem.
struct Geometry {
    i64 inputs, outputs, before, after;
    f64 ratio;
};

// What an average is divided by.
enum class Counted { Nothing, Inputs, Padding };

template <int UNROLLED> struct Links {
    static constexpr int TAPS = UNROLLED, SPAN = 1;
    Index own, begin, end;

    WOOTZ_FN Index place(Index tap) const { return tap; }
    // Whether a tap counts towards place `own + i`.
    WOOTZ_FN bool links(Index, int) const { return true; }
    WOOTZ_FN Number weight(Index) const { return 1; }
    WOOTZ_FN Number divisor() const { return 1; }
};

struct NoAxis : Links<1> {
    WOOTZ_FN NoAxis(const Geometry&, Index) : Links{0, 0, 1} {}
};

template <i64 SIZE, i64 STRIDE, i64 DILATION, Counted COUNTED, int TAPS> struct Window : Links<TAPS> {
    Index start, counted;

    WOOTZ_FN Window(const Geometry& axis, Index output) : start(output * Index(STRIDE) - Index(axis.before)) {
        this->own = output, this->begin = taps_below(0), this->end = taps_below(axis.inputs);
        counted = COUNTED == Counted::Inputs ? this->end - this->begin : COUNTED == Counted::Padding ? taps_below(axis.inputs + axis.after) : 1;
    }

    WOOTZ_FN Index taps_below(Index limit) const { return op::min<Index>((op::max<Index>(limit - start, 0) + Index(DILATION - 1)) / Index(DILATION), SIZE); }
    WOOTZ_FN Index place(Index tap) const { return start + tap * Index(DILATION); }
    WOOTZ_FN Number divisor() const { return Number(counted); }
};

// The windows over an input, or over the STRIDE inputs that lie between the starts of two windows.
template <i64 SIZE, i64 STRIDE, i64 DILATION, Counted COUNTED, int TAPS, int OWN> struct WindowsOver : Links<TAPS> {
    static constexpr int SPAN = OWN;
    static constexpr Index REACH = (SIZE - 1) * DILATION + 1, MOST = (REACH + STRIDE - 1) / STRIDE;
    const Geometry& axis;
    // The window of tap 0, and how far past the start of the last tap's window `own` is.
    Index lowest, phase;

    WOOTZ_FN WindowsOver(const Geometry& axis, Index cell) : axis(axis) {
        Index before = axis.before;
        this->own = cell * SPAN - (before % SPAN + SPAN) % SPAN;
        Index padded = this->own + before;
        lowest = padded / Index(STRIDE) - (MOST - 1), phase = SPAN > 1 ? 0 : padded % Index(STRIDE);
        this->begin = op::max<Index>(-lowest, 0);
        this->end = padded < 0 ? 0 : op::min<Index>(Index(axis.outputs) - lowest, MOST);
    }

    WOOTZ_FN Index place(Index tap) const { return lowest + tap; }

    WOOTZ_FN bool links(Index tap, int i) const {
        Index within = (MOST - 1 - tap) * Index(STRIDE) + phase + i;
        return within < REACH && within % Index(DILATION) == 0;
    }

    WOOTZ_FN Number weight(Index tap) const { return 1 / Window<SIZE, STRIDE, DILATION, COUNTED, 0>(axis, place(tap)).divisor(); }
};

// The places among `to` that place `own` among `from` overlaps. One place in all is common, and needs no division.
WOOTZ_FN Links<0> overlapped(Index own, Index from, Index to) {
    if (from == 1 || to == 1) return {own, 0, to};
    return {own, own * to / from, ((own + 1) * to + from - 1) / from};
}

template <Counted COUNTED> struct Adaptive : Links<0> {
    WOOTZ_FN Adaptive(const Geometry& axis, Index output) : Links(overlapped(output, axis.outputs, axis.inputs)) {}
    WOOTZ_FN Number divisor() const { return COUNTED == Counted::Nothing ? 1 : Number(end - begin); }
};

template <Counted COUNTED> struct AdaptiveOver : Links<0> {
    const Geometry& axis;

    WOOTZ_FN AdaptiveOver(const Geometry& axis, Index input) : Links(overlapped(input, axis.inputs, axis.outputs)), axis(axis) {}
    WOOTZ_FN Number weight(Index tap) const { return 1 / Adaptive<COUNTED>(axis, tap).divisor(); }
};

// The one or two inputs of a resampling's output. A CENTRED output is half a step on.
template <int TAPS, bool CENTRED> struct Sample : Links<TAPS> {
    Index below, above;
    Number fraction;

    WOOTZ_FN Sample(const Geometry& axis, Index output) : Links<TAPS>{output, 0, TAPS} {
        Index last = axis.inputs - 1;
        Number source = (Number(output) + Number(CENTRED ? 0.5 : 0)) * Number(axis.ratio);
        // Clamping in between keeps the product from being fused with the difference.
        if (CENTRED && TAPS == 2) source = op::max(source, Number(0.5)) - Number(0.5);
        source = op::min(source, Number(last));
        below = op::min(Index(source), last), above = op::min<Index>(below + 1, last);
        fraction = TAPS == 2 ? source - op::floor(source) : 0;
    }

    WOOTZ_FN Index place(Index tap) const { return tap == 0 ? below : above; }
    WOOTZ_FN Number weight(Index tap) const { return tap == 0 ? 1 - fraction : fraction; }
};

// The outputs that sample an input.
template <int INPUTS_EACH, bool CENTRED> struct SamplesOver : Links<0> {
    const Geometry& axis;

    WOOTZ_FN SamplesOver(const Geometry& axis, Index input) : axis(axis) { own = input, begin = first_from(input + 1 - INPUTS_EACH), end = first_from(input + 1); }

    // The first output that samples nothing below this input: a guess, and then steps to the exact one.
    WOOTZ_FN Index first_from(Index input) const {
        Index outputs = axis.outputs;
        if (input <= 0) return 0;
        if (input >= Index(axis.inputs)) return outputs;
        Index output = op::min(convert<Index>(Number(input) / Number(axis.ratio)), outputs);
        output = op::max<Index>(output, 0);
        while (output > 0 && Sample<INPUTS_EACH, CENTRED>(axis, output - 1).below >= input) --output;
        while (output < outputs && Sample<INPUTS_EACH, CENTRED>(axis, output).below < input) ++output;
        return output;
    }

    WOOTZ_FN Number weight(Index tap) const {
        Sample<INPUTS_EACH, CENTRED> sample(axis, tap);
        return (sample.below == own ? 1 - sample.fraction : 0) + (sample.above == own ? sample.fraction : 0);
    }
};
