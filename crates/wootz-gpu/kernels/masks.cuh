// Tests the bits of a mask that may be wider than a byte.
#pragma once
#include "wootz/platform.cuh"

namespace wootz {

// In an unrolled loop, the assembler of CUDA 13.0 turns a mask's bytes into predicates, and may then
// test bit 2 in place of bit 18. It cannot confuse bytes that it is given one at a time.
template <class Mask> WOOTZ_FN bool has_bit(Mask mask, int i) {
#if WOOTZ_SM
    u32 byte;
    asm("prmt.b32 %0, %1, 0, %2;" : "=r"(byte) : "r"(u32(u64(mask) >> i / 32 * 32)), "r"(0x4440 + i / 8 % 4));
    return byte >> i % 8 & 1;
#else
    return mask >> i & 1;
#endif
}

}  // namespace wootz
