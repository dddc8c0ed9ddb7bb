// Element types, and conversions between them that give the same answer on every device.
#pragma once
#include "platform.cuh"

namespace wootz {

struct f16 { u16 bits; };
struct bf16 { u16 bits; };
// An f32 whose low 13 bits a tensor core ignores.
struct tf32 { u32 bits; };
// Any non-zero byte is true.
struct boolean { u8 byte; };

template <class Real> struct Complex { Real re, im; };
using c64 = Complex<f32>;
using c128 = Complex<f64>;

template <class T> constexpr bool is_complex = is_same<T, c64> || is_same<T, c128>;
template <class T> constexpr bool is_real = is_same<T, f32> || is_same<T, f64>;
template <class T, class... Choices> constexpr bool is_one_of = (is_same<T, Choices> || ...);
template <class T> constexpr bool is_integer = is_one_of<T, i8, i16, i32, i64, u8, u16, u32, u64, char, long, unsigned long>;

WOOTZ_FN f32 widen(f16 x) {
#if WOOTZ_SM
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
#else
    return bit_cast<_Float16>(x);
#endif
}

WOOTZ_FN f32 widen(bf16 x) { return bit_cast<f32>(u32(x.bits) << 16); }

// Truncates, and sets the last bit if that lost anything, so that rounding again to a narrower
// type gives the same as rounding once.
WOOTZ_FN f32 round_to_odd(f64 x) {
    f32 nearest = f32(x);
    if (f64(nearest) == x || x != x) return nearest;
    u32 bits = bit_cast<u32>(nearest);
    if (::fabs(f64(nearest)) > ::fabs(x)) --bits;
    return bit_cast<f32>(bits | 1);
}

WOOTZ_FN f16 round_to_f16(f32 x) {
#if WOOTZ_SM
    f16 narrow;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
#else
    return bit_cast<f16>(_Float16(x));
#endif
}

WOOTZ_FN bf16 round_to_bf16(f32 x) {
#if WOOTZ_SM >= 80
    bf16 narrow;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(narrow.bits) : "f"(x));
    return narrow;
#else
    u32 bits = bit_cast<u32>(x);
    return {u16(x != x ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
#endif
}

// To nearest, ties away from zero.
WOOTZ_FN tf32 round_to_tf32(f32 x) {
#if WOOTZ_SM >= 80
    tf32 narrow;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(narrow.bits) : "f"(x));
    return narrow;
#else
    return {x != x ? 0x7fffe000u : (bit_cast<u32>(x) + 0x1000) & 0xffffe000u};
#endif
}

template <class Integer> constexpr Integer highest_integer = Integer(~u64(0) >> (64 - 8 * sizeof(Integer) + (Integer(-1) < 0)));
template <class Integer> constexpr Integer lowest_integer = Integer(~highest_integer<Integer>);

// Rounds to nearest even into floats, wraps between integers, and saturates from floats to
// integers, with NaN giving 0.
template <class To, class From> WOOTZ_FN To convert(From x) {
    if constexpr (is_same<To, From>) {
        return x;
    } else if constexpr (is_same<From, f16> || is_same<From, bf16>) {
        return convert<To>(widen(x));
    } else if constexpr (is_same<From, boolean>) {
        return convert<To>(u32(x.byte != 0));
    } else if constexpr (is_complex<To>) {
        using Real = decltype(To::re);
        if constexpr (is_complex<From>) return {Real(x.re), Real(x.im)};
        else return {Real(x), Real(0)};
    } else if constexpr (is_same<To, f16> || is_same<To, bf16>) {
        if constexpr (!is_same<From, f32>) return convert<To>(round_to_odd(f64(x)));
        else if constexpr (is_same<To, f16>) return round_to_f16(x);
        else return round_to_bf16(x);
    } else if constexpr (is_same<To, boolean>) {
        return {u8(x != 0)};
    } else if constexpr (is_real<From> && !is_real<To>) {
        if (x != x) return 0;
        if (x >= From(highest_integer<To>)) return highest_integer<To>;
        return x <= From(lowest_integer<To>) ? lowest_integer<To> : To(x);
    } else {
        return To(x);
    }
}

}  // namespace wootz
