// The operators of expressions, on f32, f64, c64, c128, i64 and u64. Integers wrap.
#pragma once
#include "numbers.cuh"

namespace wootz::op {

#define WOOTZ_REAL_FUNCTION(name)                     \
    WOOTZ_FN f32 name(f32 x) { return ::name##f(x); } \
    WOOTZ_FN f64 name(f64 x) { return ::name(x); }
WOOTZ_REAL_FUNCTION(ceil) WOOTZ_REAL_FUNCTION(floor) WOOTZ_REAL_FUNCTION(fabs)
WOOTZ_REAL_FUNCTION(sqrt) WOOTZ_REAL_FUNCTION(exp) WOOTZ_REAL_FUNCTION(log)
WOOTZ_REAL_FUNCTION(sin) WOOTZ_REAL_FUNCTION(cos) WOOTZ_REAL_FUNCTION(tan)
WOOTZ_REAL_FUNCTION(sinh) WOOTZ_REAL_FUNCTION(cosh) WOOTZ_REAL_FUNCTION(tanh)
WOOTZ_REAL_FUNCTION(asin) WOOTZ_REAL_FUNCTION(acos) WOOTZ_REAL_FUNCTION(atan)
WOOTZ_REAL_FUNCTION(asinh) WOOTZ_REAL_FUNCTION(acosh) WOOTZ_REAL_FUNCTION(atanh)
WOOTZ_REAL_FUNCTION(erf) WOOTZ_REAL_FUNCTION(expm1) WOOTZ_REAL_FUNCTION(log1p)
#undef WOOTZ_REAL_FUNCTION

namespace detail {
constexpr f32 LOG2_E = 1.4426950408889634f;

// The hardware's own, within two units in the last place and with subnormals as zero. The exact
// forms branch, which keeps the compiler from overlapping the work on neighbouring elements.
WOOTZ_FN f32 power_of_two(f32 x) {
#if WOOTZ_SM
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
#else
    return ::exp2f(x);
#endif
}

// For a divisor of at least 1.
template <class T> WOOTZ_FN T quick_quotient(T x, T divisor) {
#if WOOTZ_SM
    if constexpr (is_same<T, f32>) {
        asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(divisor));
        return x * divisor;
    }
#endif
    return x / divisor;
}
}  // namespace detail

WOOTZ_FN bool sign_bit(f32 x) { return bit_cast<i32>(x) < 0; }
WOOTZ_FN bool sign_bit(f64 x) { return bit_cast<i64>(x) < 0; }

template <class T> WOOTZ_FN T add(T x, T y) {
    if constexpr (is_complex<T>) return {x.re + y.re, x.im + y.im};
    else if constexpr (is_integer<T>) return T(u64(x) + u64(y));
    else return x + y;
}

template <class T> WOOTZ_FN T mul(T x, T y) {
    if constexpr (is_complex<T>) return {x.re * y.re - x.im * y.im, x.re * y.im + x.im * y.re};
    else if constexpr (is_integer<T>) return T(u64(x) * u64(y));
    else return x * y;
}

// sum + x * y, written so that a complex one becomes four fused instructions.
template <class T> WOOTZ_FN T multiply_add(T x, T y, T sum) {
    if constexpr (is_complex<T>) return {sum.re + x.re * y.re - x.im * y.im, sum.im + x.re * y.im + x.im * y.re};
    else return add(sum, mul(x, y));
}

// The complex form is Smith's, which does not overflow on the way.
template <class T> WOOTZ_FN T div(T x, T y) {
    if constexpr (is_complex<T>) {
        if (fabs(y.re) >= fabs(y.im)) {
            auto ratio = y.im == 0 ? y.im : y.im / y.re, scale = y.re + y.im * ratio;
            return {(x.re + x.im * ratio) / scale, (x.im - x.re * ratio) / scale};
        }
        auto ratio = y.re / y.im, scale = y.im + y.re * ratio;
        return {(x.re * ratio + x.im) / scale, (x.im * ratio - x.re) / scale};
    } else {
        return x / y;
    }
}

// NaN wins, and -0 is below +0, so that the order of a fold cannot show.
template <class T> WOOTZ_FN T min(T x, T y) {
    if constexpr (is_real<T>) return x < y || x != x || (x == y && sign_bit(x)) ? x : y;
    else return x < y ? x : y;
}

template <class T> WOOTZ_FN T max(T x, T y) {
    if constexpr (is_real<T>) return x > y || x != x || (x == y && sign_bit(y)) ? x : y;
    else return x > y ? x : y;
}

template <class T> WOOTZ_FN T neg(T x) {
    if constexpr (is_complex<T>) return {-x.re, -x.im};
    else if constexpr (is_real<T>) return -x;
    else return T(0 - u64(x));
}

template <class T> WOOTZ_FN T abs(T x) {
    if constexpr (is_same<T, c64>) return {::hypotf(x.re, x.im), 0};
    else if constexpr (is_same<T, c128>) return {::hypot(x.re, x.im), 0};
    else if constexpr (is_real<T>) return fabs(x);
    else if constexpr (is_same<T, i64>) return x < 0 ? neg(x) : x;
    else return x;
}

template <class T> WOOTZ_FN T sub(T x, T y) { return add(x, neg(y)); }
template <class T> WOOTZ_FN T equal(T x, T y) { return T(x == y); }
template <class T> WOOTZ_FN T not_equal(T x, T y) { return T(x != y); }
template <class T> WOOTZ_FN T less(T x, T y) { return T(x < y); }
template <class T> WOOTZ_FN T less_equal(T x, T y) { return T(x <= y); }
template <class T> WOOTZ_FN T mask(T x, T y) { return x == 0 ? neg(T(0)) : y; }
template <class T> WOOTZ_FN T bit_and(T x, T y) { return x & y; }
template <class T> WOOTZ_FN T bit_or(T x, T y) { return x | y; }
template <class T> WOOTZ_FN T bit_xor(T x, T y) { return x ^ y; }
template <class T> WOOTZ_FN T shift_left(T x, T y) { return u64(y) < 64 ? T(u64(x) << y) : 0; }
template <class T> WOOTZ_FN T shift_right(T x, T y) { return u64(y) < 64 ? x >> y : x >> 63 >> 1; }

// Dividing the lowest integer by -1 would overflow.
template <class T> WOOTZ_FN T quot(T x, T y) { return y == 0 ? 0 : is_same<T, i64> && y == T(-1) ? neg(x) : x / y; }

template <class T> WOOTZ_FN T rem(T x, T y) {
    if constexpr (is_same<T, f32>) return ::fmodf(x, y);
    else if constexpr (is_same<T, f64>) return ::fmod(x, y);
    else return y == 0 ? 0 : sub(x, mul(quot(x, y), y));
}

template <class T> WOOTZ_FN T pow(T x, T y) {
    if constexpr (is_same<T, f32>) return ::powf(x, y);
    else if constexpr (is_same<T, f64>) return ::pow(x, y);
    else {
        T result = is_same<T, u64> || i64(y) >= 0 || abs(x) == 1;
        for (u64 left = abs(y); left; left >>= 1, x = mul(x, x)) {
            if (left & 1) result = mul(result, x);
        }
        return result;
    }
}

template <class T> WOOTZ_FN T relu(T x) { return max(x, T(0)); }
template <class T> WOOTZ_FN T rcp(T x) { return div(convert<T>(1), x); }

// The exponent is never positive, so the tail underflows gradually instead of dividing by infinity.
template <class T> WOOTZ_FN T sigmoid(T x) {
    T decay = exp(-fabs(x));
    return detail::quick_quotient(x < 0 ? decay : T(1), 1 + decay);
}

template <class Real> WOOTZ_FN Complex<Real> conj(Complex<Real> z) { return {z.re, -z.im}; }

template <class Real> WOOTZ_FN Complex<Real> exp(Complex<Real> z) {
    Real magnitude = exp(z.re);
    return {magnitude * cos(z.im), z.im == 0 ? z.im : magnitude * sin(z.im)};
}

WOOTZ_FN c64 log(c64 z) { return {log(abs(z).re), ::atan2f(z.im, z.re)}; }
WOOTZ_FN c128 log(c128 z) { return {log(abs(z).re), ::atan2(z.im, z.re)}; }

// Takes the root of the part that does not cancel, and gets the other by division.
template <class Real> WOOTZ_FN Complex<Real> sqrt(Complex<Real> z) {
    Real larger = sqrt(abs(z).re / 2 + fabs(z.re) / 2);
    Real smaller = larger == 0 ? larger : fabs(z.im) / (2 * larger);
    Real im = z.re < 0 ? larger : smaller;
    return {z.re < 0 ? smaller : larger, sign_bit(z.im) ? -im : im};
}

template <class T> WOOTZ_FN bool equals(T x, int whole) {
    if constexpr (is_complex<T>) return x.re == whole && x.im == 0;
    else return x == T(whole);
}

// Zero hides even a NaN, and one keeps even a complex infinity.
template <class T> WOOTZ_FN T scale(T factor, T x) {
    if constexpr (is_complex<T>) {
        if (equals(factor, 1)) return x;
    }
    return equals(factor, 0) ? T{} : mul(factor, x);
}

// Folds: an operator with the value that it leaves unchanged. Each is a functor too.
struct Sum {
    template <class T> static WOOTZ_FN T identity() { return T{}; }
    template <class T> static WOOTZ_FN T join(T x, T y) { return op::add(x, y); }
    template <class T> WOOTZ_FN T operator()(T x, T y) const { return join(x, y); }
};

struct Product {
    template <class T> static WOOTZ_FN T identity() { return convert<T>(1); }
    template <class T> static WOOTZ_FN T join(T x, T y) { return op::mul(x, y); }
    template <class T> WOOTZ_FN T operator()(T x, T y) const { return join(x, y); }
};

struct Least {
    template <class T> static WOOTZ_FN T identity() {
        if constexpr (is_real<T>) return T(bit_cast<f32>(0x7f800000u));
        else return highest_integer<T>;
    }
    template <class T> static WOOTZ_FN T join(T x, T y) { return op::min(x, y); }
    template <class T> WOOTZ_FN T operator()(T x, T y) const { return join(x, y); }
};

struct Greatest {
    template <class T> static WOOTZ_FN T identity() {
        if constexpr (is_real<T>) return -Least::identity<T>();
        else return lowest_integer<T>;
    }
    template <class T> static WOOTZ_FN T join(T x, T y) { return op::max(x, y); }
    template <class T> WOOTZ_FN T operator()(T x, T y) const { return join(x, y); }
};

}  // namespace wootz::op
