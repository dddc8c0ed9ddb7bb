// The differences between CUDA, HIP and the emulator. The run-time compilers need no system header.
#pragma once

#if defined(WOOTZ_EMULATOR)
// The emulator's prelude stands in for the compiler's built-ins, and sets WOOTZ_WARP_SIZE.
#define WOOTZ_SM 0
#define WOOTZ_PARAMETER const
#elif defined(__HIP__) || defined(__HIPCC_RTC__)
#if !defined(__HIPCC_RTC__)
#include <hip/hip_runtime.h>
#endif
#define WOOTZ_SM 0
#define WOOTZ_AMD
#define WOOTZ_PARAMETER const
#if defined(__GFX8__) || defined(__GFX9__)
#define WOOTZ_WARP_SIZE 64
#else
#define WOOTZ_WARP_SIZE 32
#endif
#else
#if defined(__CUDA_ARCH__)
#define WOOTZ_SM (__CUDA_ARCH__ / 10)
#else
// The pass for the host parses device code, but compiles none.
#define WOOTZ_SM 75
#endif
// Lets a kernel index its parameter at run time without copying it to local memory.
#define WOOTZ_PARAMETER const __grid_constant__
#define WOOTZ_WARP_SIZE 32
#endif

#define WOOTZ_FN __device__ __forceinline__
#define WOOTZ_UNROLL _Pragma("unroll")
#define WOOTZ_NO_UNROLL _Pragma("unroll 1")

// HIP's second bound counts waves in a SIMD, not blocks. Asking for two keeps a matrix core's sums
// in ordinary registers, where the chip can, and so spares copying them in and out at every step.
#if WOOTZ_SM
#define WOOTZ_KERNEL(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, blocks)
#elif defined(__gfx90a__) || defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__)
#define WOOTZ_KERNEL(threads, blocks) extern "C" __global__ void __launch_bounds__(threads, 2)
#else
#define WOOTZ_KERNEL(threads, blocks) extern "C" __global__ void __launch_bounds__(threads)
#endif

namespace wootz {

using i8 = signed char;
using i16 = short;
using i32 = int;
using i64 = long long;
using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;

constexpr int WARP_SIZE = WOOTZ_WARP_SIZE;
// As WOOTZ_KERNEL's second bound, lets the compiler trade registers for resident blocks.
constexpr int ANY_BLOCKS = 0;

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;

// As a parameter's type, converts the argument to a T that the other parameters decide.
template <class T> struct Itself { using Type = T; };
template <class T> using Exactly = typename Itself<T>::Type;

template <int A, int B> constexpr int lesser = A < B ? A : B;
template <int A, int B> constexpr int divided_up = (A + B - 1) / B;

template <class To, class From> WOOTZ_FN To bit_cast(const From& from) {
    static_assert(sizeof(To) == sizeof(From), "a bit cast keeps the size");
    union {
        From from;
        To to;
    } both = {from};
    return both.to;
}

WOOTZ_FN void expect_aligned([[maybe_unused]] const void* address, [[maybe_unused]] int bytes) {
#if defined(WOOTZ_EMULATOR)
    if (reinterpret_cast<u64>(address) % bytes != 0) emulator::fault("misaligned address");
#endif
}

// The block's dynamic shared memory.
template <class T> WOOTZ_FN T& shared_memory() {
#if defined(WOOTZ_EMULATOR)
    return *static_cast<T*>(emulator::shared_memory(sizeof(T)));
#else
    extern __shared__ __attribute__((aligned(1024))) u8 wootz_shared_bytes[];
    return *reinterpret_cast<T*>(wootz_shared_bytes);
#endif
}

// The block's one T in static shared memory, whose size a launch need not know.
template <class T> WOOTZ_FN T& static_shared() {
#if defined(WOOTZ_EMULATOR)
    static char name;
    return *static_cast<T*>(emulator::static_shared(&name, sizeof(T)));
#else
    __shared__ T object;
    return object;
#endif
}

}  // namespace wootz
