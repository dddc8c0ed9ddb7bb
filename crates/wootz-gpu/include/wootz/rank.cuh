// A key's rank: the unsigned number of its width that sorts as it does, with -0 as +0 and NaN last.
#pragma once
#include "numbers.cuh"

namespace wootz {
namespace detail {

template <int BYTES> struct UnsignedOf;
template <> struct UnsignedOf<1> { using Type = u8; };
template <> struct UnsignedOf<2> { using Type = u16; };
template <> struct UnsignedOf<4> { using Type = u32; };
template <> struct UnsignedOf<8> { using Type = u64; };

}  // namespace detail

template <class Key> using Rank = typename detail::UnsignedOf<sizeof(Key)>::Type;

namespace detail {

template <class Key> constexpr Rank<Key> top_bit = Rank<Key>(1) << (8 * sizeof(Key) - 1);
template <class Key> constexpr bool is_float_key = is_real<Key> || is_same<Key, f16> || is_same<Key, bf16>;

// Every bit, if the top one is set; and else the top one.
template <class Bits> WOOTZ_FN Bits float_flips(Bits bits) { return Bits(Bits(0 - (bits >> (8 * sizeof(Bits) - 1))) | top_bit<Bits>); }

}  // namespace detail

template <class Key> WOOTZ_FN Rank<Key> rank_of(Key key) {
    using Bits = Rank<Key>;
    if constexpr (is_real<Key>) {
        // Adding +0 turns -0 into it.
        Bits bits = bit_cast<Bits>(key + Key(0));
        return key != key ? ~Bits(0) : bits ^ detail::float_flips(bits);
    } else if constexpr (detail::is_float_key<Key>) {
        u16 magnitude = key.bits & 0x7fff, infinity = is_same<Key, f16> ? 0x7c00 : 0x7f80;
        return magnitude > infinity ? 0xffff : magnitude == 0 ? 0x8000 : key.bits ^ detail::float_flips(key.bits);
    } else if constexpr (is_same<Key, boolean>) {
        return key.byte;
    } else {
        return Key(-1) < 0 ? Bits(key) ^ detail::top_bit<Key> : Bits(key);
    }
}

// The key of a rank. Where several keys share one, this is +0 or one of the NaNs.
template <class Key> WOOTZ_FN Key key_of(Rank<Key> rank) {
    using Bits = Rank<Key>;
    if constexpr (detail::is_float_key<Key>) return bit_cast<Key>(Bits(rank ^ detail::float_flips(Bits(~rank))));
    else return bit_cast<Key>(Bits(rank ^ rank_of(Key{})));
}

}  // namespace wootz
