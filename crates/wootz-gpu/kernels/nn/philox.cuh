// Which elements dropout drops: `Dropping` of wootz-core's nn/random.rs, on the device.
#pragma once
#include "wootz/memory.cuh"

namespace wootz {

// Philox 4x32-10.
WOOTZ_FN Pack<u32, 4> philox(Pack<u32, 4> counter, u32 low_key, u32 high_key) {
    WOOTZ_UNROLL for (int round = 0; round < 10; ++round) {
        u64 a = u64(0xd2511f53u) * counter[0], b = u64(0xcd9e8d57u) * counter[2];
        counter = {{u32(b >> 32) ^ counter[1] ^ low_key, u32(b), u32(a >> 32) ^ counter[3] ^ high_key, u32(a)}};
        low_key += 0x9e3779b9u, high_key += 0xbb67ae85u;
    }
    return counter;
}

// A field of a kernel's parameter, which `Call::dropping` fills from the run's scalars.
struct Dropping {
    u64 threshold;
    f64 scale;
    u64 seed, offset;

    // The words of elements 4 * quad to 4 * quad + 3.
    WOOTZ_FN Pack<u32, 4> words(u64 quad) const {
        return philox({{u32(offset), u32(offset >> 32), u32(quad), u32(quad >> 32)}}, u32(seed), u32(seed >> 32));
    }

    WOOTZ_FN bool keeps(u32 word) const { return word >= threshold; }
};

}  // namespace wootz
