// Activations of f32 and f64, and their slopes. Included inside the namespace wootz, after operators.cuh.
#pragma once

namespace activation {
using op::exp;
using op::fabs;
using op::log;
using op::sqrt;
using op::tanh;

#define WOOTZ_REAL_FUNCTION(name, library)               \
    WOOTZ_FN f32 name(f32 x) { return ::library##f(x); } \
    WOOTZ_FN f64 name(f64 x) { return ::library(x); }
WOOTZ_REAL_FUNCTION(exp_m1, expm1) WOOTZ_REAL_FUNCTION(ln_1p, log1p) WOOTZ_REAL_FUNCTION(nearest, rint)
#undef WOOTZ_REAL_FUNCTION
WOOTZ_FN f32 raised(f32 x, f32 exponent) { return ::powf(x, exponent); }
WOOTZ_FN f64 raised(f64 x, f64 exponent) { return ::pow(x, exponent); }

// The normal distribution function. In f32 it has the CPU's fit (strip/elementary.rs), which has no branch.
WOOTZ_FN f64 normal(f64 x) { return 0.5 * ::erfc(x * -0.7071067811865476); }
WOOTZ_FN f32 normal(f32 x) {
    constexpr f32 FIT[] = {-0.0072037727f, 0.06903357f, -0.20242998f, 0.21276881f, -0.051661544f, 0.12414837f, 0.10524177f, 0.1254705f, 0.1246323f};
    f32 t = op::detail::quick_quotient(1.0f, fabs(x) * 0.3125f + 1), fit = FIT[0];
    WOOTZ_UNROLL for (int i = 1; i < 9; ++i) fit = fit * t + FIT[i];
    f32 tail = t * fit * op::detail::power_of_two(x * x * (-0.5f * op::detail::LOG2_E));
    return x < 0 ? tail : 1 - tail;
}

constexpr f64 SELU_SCALE = 1.0507009873554805, SELU_FLOOR = 1.7580993408473768;
// Twice the argument of the tanh in gelu is GELU_LINEAR x + GELU_CUBIC x^3.
constexpr f64 GELU_LINEAR = 1.5957691216057308, GELU_CUBIC = GELU_LINEAR * 0.044715;

template <class T> WOOTZ_FN T squared(T x) { return x * x; }
template <class T> WOOTZ_FN T at_most(T x, T high) { return x > high ? high : x; }
template <class T> WOOTZ_FN T clamped(T x, T low, T high) { return at_most(x < low ? low : x, high); }
template <class T> WOOTZ_FN T soft(T x) { return (x > 0 ? x : T(0)) + ln_1p(exp(-fabs(x))); }
template <class T> WOOTZ_FN T gate_slope(T inner, T change) { return op::sigmoid(inner) * (1 + change * op::sigmoid(-inner)); }

template <class T> WOOTZ_FN T gelu_tanh_slope_of(T x) {
    T linear = T(GELU_LINEAR) * x, cubic = T(GELU_CUBIC) * x * x * x;
    return gate_slope(linear + cubic, linear + 3 * cubic);
}

template <class T> WOOTZ_FN T mish_gate(T power) { return op::detail::quick_quotient(power * (power + 2), power * (power + 2) + 2); }

template <class T> WOOTZ_FN T mish_slope_of(T x) {
    T power = exp(x), share = 1 / (power * (power + 2) + 2);
    return power * share * (power + 2 + 4 * x * (power + 1) * share);
}

template <class T> WOOTZ_FN T chain(T slope, T dy) { return slope == 0 ? T(0) : slope * dy; }

// With the result as an argument, the compiler selects. Otherwise it would branch around each element's.
template <class T> WOOTZ_FN T unless_nan(T x, T result) { return x != x ? x : result; }

// a, b and c are the parameters, in order.
#define WOOTZ_ACTIVATION(name, value, slope)                                                                \
    template <class T> WOOTZ_FN T name##_value(T x, T a, T b, T c) { return unless_nan(x, T(value)); } \
    template <class T> WOOTZ_FN T name##_slope(T x, T a, T b, T c) { return unless_nan(x, T(slope)); }
WOOTZ_ACTIVATION(identity, x, 1)
WOOTZ_ACTIVATION(relu, x <= 0 ? 0 : x, x > 0)
WOOTZ_ACTIVATION(leaky_relu, x > 0 ? x : a * x, x > 0 ? 1 : a)
WOOTZ_ACTIVATION(clip, clamped(x, a, b), x > a && x < b)
WOOTZ_ACTIVATION(elu, x > 0 ? x : a * exp_m1(x), x > 0 ? 1 : a * exp(x))
WOOTZ_ACTIVATION(selu, x > 0 ? T(SELU_SCALE) * x : T(SELU_FLOOR) * exp_m1(x), x > 0 ? T(SELU_SCALE) : T(SELU_FLOOR) * exp(x))
WOOTZ_ACTIVATION(celu, x > 0 ? x : a * exp_m1(x / a), x > 0 ? 1 : exp(x / a))
WOOTZ_ACTIVATION(gelu, x * normal(x), normal(x) + x * T(0.3989422804014327) * exp(T(-0.5) * x * x))
WOOTZ_ACTIVATION(gelu_tanh, x * op::sigmoid(x * (T(GELU_LINEAR) + T(GELU_CUBIC) * x * x)), gelu_tanh_slope_of(clamped(x, T(-30), T(30))))
WOOTZ_ACTIVATION(silu, x * op::sigmoid(x), gate_slope(x, x))
WOOTZ_ACTIVATION(swish, x * op::sigmoid(a * x), gate_slope(a * x, a * x))
WOOTZ_ACTIVATION(mish, x * mish_gate(exp(at_most(x, T(20)))), mish_slope_of(at_most(x, T(30))))
WOOTZ_ACTIVATION(softplus, a * x > b ? x : soft(a * x) / a, a * x > b ? 1 : op::sigmoid(a * x))
WOOTZ_ACTIVATION(log_sigmoid, -soft(-x), op::sigmoid(-x))
WOOTZ_ACTIVATION(softsign, x / (1 + fabs(x)), 1 / squared(1 + fabs(x)))
WOOTZ_ACTIVATION(hard_sigmoid, clamped((x - a) / (b - a), T(0), T(1)), x > a && x < b ? 1 / (b - a) : 0)
WOOTZ_ACTIVATION(hard_swish, x * clamped((x - a) / (b - a), T(0), T(1)), x <= a ? 0 : x < b ? (2 * x - a) / (b - a) : 1)
WOOTZ_ACTIVATION(tanh, tanh(x), 1 - squared(tanh(x)))
WOOTZ_ACTIVATION(scaled_tanh, a * tanh(b * x), a * b * (1 - squared(tanh(b * x))))
WOOTZ_ACTIVATION(sigmoid, op::sigmoid(x), op::sigmoid(x) * op::sigmoid(-x))
WOOTZ_ACTIVATION(square, x * x, 2 * x)
WOOTZ_ACTIVATION(abs, fabs(x), (x > 0) - (x < 0))
WOOTZ_ACTIVATION(sqrt, sqrt(x), T(0.5) / sqrt(x))
WOOTZ_ACTIVATION(linear, a * x + b, a)
WOOTZ_ACTIVATION(exp, exp(x), exp(x))
WOOTZ_ACTIVATION(log, log(x), 1 / x)
WOOTZ_ACTIVATION(pow, a * raised(x, b), b == 0 ? 0 : a * b * raised(x, b - 1))
WOOTZ_ACTIVATION(power, raised(a + b * x, c), c == 0 ? 0 : b * c * raised(a + b * x, c - 1))
WOOTZ_ACTIVATION(round, nearest(x), 0)
WOOTZ_ACTIVATION(hard_shrink, fabs(x) <= a ? 0 : x, fabs(x) > a)
WOOTZ_ACTIVATION(soft_shrink, fabs(x) <= a ? 0 : x > 0 ? x - a : x + a, fabs(x) > a)
WOOTZ_ACTIVATION(tanh_shrink, x - tanh(x), squared(tanh(x)))
WOOTZ_ACTIVATION(threshold, x <= a ? b : x, x > a)
#undef WOOTZ_ACTIVATION

}  // namespace activation
