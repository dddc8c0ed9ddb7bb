// What a scan or reduction keeps of the values that it has folded. folding.rs defines `Input`,
// `Number`, `Output`, `Operator` and the flags.
#pragma once

namespace wootz {

template <class To, class From> WOOTZ_FN To converted(const From& from) {
    To to;
    return convert_item(to, from), to;
}

// Each kind has a `State`, which `()` joins and `neutral` leaves unchanged; `lift`, for a value at
// a position; `start`, which goes before the first value; and `value`.

// A built-in operator.
template <class T, class Op> struct PlainFold {
    using State = T;
    WOOTZ_FN T operator()(T a, T b) const { return Op::join(a, b); }
    // Adding +0 would lose the sign of -0.
    static WOOTZ_FN T neutral() { return is_same<Op, op::Sum> ? op::neg(T{}) : Op::template identity<T>(); }
    static WOOTZ_FN T lift(Input x, Index) { return convert<T>(x); }
    template <class P> static WOOTZ_FN T start(const P& params) {
        if constexpr (HAS_INITIAL) return convert<T>(params.initial[0]);
        else return STARTS_FROM_IDENTITY ? Op::template identity<T>() : neutral();
    }
    static WOOTZ_FN T value(T state) { return state; }
};

// The user's operator, or the complex product, whose 1 would turn an infinity into NaN.
template <class T, class Op> struct OptionalFold {
    struct State {
        T value;
        u32 is_present;
    };
    WOOTZ_FN State operator()(const State& a, const State& b) const {
        if (!a.is_present) return b;
        if (!b.is_present) return a;
        return {Op{}(a.value, b.value), 1};
    }
    static WOOTZ_FN State neutral() { return {}; }
    static WOOTZ_FN State lift(const Input& x, Index) { return {converted<T>(x), 1}; }
    template <class P> static WOOTZ_FN State start(const P& params) {
        if constexpr (HAS_INITIAL) return {*reinterpret_cast<const T*>(&params.initial), 1};
        else if constexpr (STARTS_FROM_IDENTITY) return {Op::template identity<T>(), 1};
        else return {};
    }
    static WOOTZ_FN T value(const State& state) { return state.value; }
};

// NaN beats every number.
template <class Op, class A, class B> WOOTZ_FN bool beats(A a, B b) { return b == b && !(is_same<Op, op::Least> ? a >= b : a <= b); }

// The first least or greatest value, with its own bits. This commutes, since positions settle ties.
template <class T, class Op> struct ArgFold {
    struct State {
        Input value;
        Index position;
    };
    WOOTZ_FN State operator()(const State& a, const State& b) const {
        T x = convert<T>(a.value), y = convert<T>(b.value);
        return beats<Op>(y, x) || (!beats<Op>(x, y) && b.position < a.position) ? b : a;
    }
    static WOOTZ_FN State neutral() { return {convert<Input>(Op::template identity<T>()), ~Index(0)}; }
    static WOOTZ_FN State lift(Input x, Index position) { return {x, position}; }
    template <class P> static WOOTZ_FN State start(const P&) { return neutral(); }
    static WOOTZ_FN Input value(const State& state) { return state.value; }
};

using Fold = WOOTZ_FOLD<Number, Operator>;
using State = Fold::State;

WOOTZ_FN State join(const State& a, const State& b) { return Fold{}(a, b); }

// Joins a value that lies after all of those in `state`.
template <class S> WOOTZ_FN S appended(const S& state, const Input& x, Index position) {
    if constexpr (FINDS_POSITION) {
        // A tie needs no look at the positions.
        bool wins = state.position == ~Index(0) || beats<Operator>(as_seen(x), as_seen(state.value));
        return {wins ? x : state.value, wins ? position : state.position};
    } else {
        return join(state, Fold::lift(x, position));
    }
}

WOOTZ_FN Output output_of(const State& state) { return converted<Output>(Fold::value(state)); }

template <class T> WOOTZ_FN T mean_of(T sum, i64 count) {
    if constexpr (is_complex<T>) return {mean_of(sum.re, count), mean_of(sum.im, count)};
    else return sum / T(count);
}

// Writes the result of a reduction of `count` values, whose positions count from `origin`.
// `place(operand)` is its item of an output.
template <class P, class S, class Place> WOOTZ_FN void write_reduced(const P& params, const S& state, i64 count, Index origin, Place place) {
    if constexpr (FINDS_POSITION) place(params.indices) = count > 0 ? i64(state.position - origin) : -1;
    if constexpr (IS_MEAN) place(params.results) = convert<Output>(mean_of(state, count));
    else if constexpr (HAS_RESULTS) place(params.results) = output_of(state);
}

}  // namespace wootz
