// Atomic operations, and what one block needs in order to wait for another.
#pragma once
#include "platform.cuh"

namespace wootz::atomic {

// These work on u32 and u64, in shared or global memory. They return the old value, and order nothing.
template <class T> WOOTZ_FN T add(T* at, Exactly<T> value) { return atomicAdd(at, value); }
template <class T> WOOTZ_FN T bit_or(T* at, Exactly<T> value) { return atomicOr(at, value); }
template <class T> WOOTZ_FN T min(T* at, Exactly<T> value) { return atomicMin(at, value); }
template <class T> WOOTZ_FN T max(T* at, Exactly<T> value) { return atomicMax(at, value); }
template <class T> WOOTZ_FN T compare_exchange(T* at, Exactly<T> expected, Exactly<T> value) { return atomicCAS(at, expected, value); }

// The most that one load or store is promised to move as a whole.
#if WOOTZ_SM
constexpr int WIDEST_BYTES = __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1203 ? 16 : 8;
#elif defined(WOOTZ_AMD)
constexpr int WIDEST_BYTES = 8;
#else
constexpr int WIDEST_BYTES = WARP_SIZE == 32 ? 16 : 8;
#endif

namespace detail {

struct Halves { u64 low, high; };
template <int BYTES> struct WordOf;
template <> struct WordOf<4> { using Type = u32; };
template <> struct WordOf<8> { using Type = u64; };
template <> struct WordOf<16> { using Type = Halves; };

template <class T> struct Word : WordOf<sizeof(T)> {
    static_assert(sizeof(T) <= WIDEST_BYTES, "this GPU or compiler cannot move so much at once");
};

}  // namespace detail

#if WOOTZ_SM
#define WOOTZ_LOAD(ptx, order)                                                                                       \
    if constexpr (sizeof(T) == 4) asm volatile("ld." ptx ".gpu.global.b32 %0, [%1];" : "=r"(word) : "l"(__cvta_generic_to_global(from)) : "memory"); \
    else if constexpr (sizeof(T) == 8) asm volatile("ld." ptx ".gpu.global.b64 %0, [%1];" : "=l"(word) : "l"(__cvta_generic_to_global(from)) : "memory"); \
    else asm volatile("{ .reg .b128 both; ld." ptx ".gpu.global.b128 both, [%2]; mov.b128 {%0, %1}, both; }"       \
                      : "=l"(word.low), "=l"(word.high) : "l"(__cvta_generic_to_global(from)) : "memory")
#define WOOTZ_STORE(ptx, order)                                                                                      \
    if constexpr (sizeof(T) == 4) asm volatile("st." ptx ".gpu.global.b32 [%0], %1;" ::"l"(__cvta_generic_to_global(to)), "r"(word) : "memory"); \
    else if constexpr (sizeof(T) == 8) asm volatile("st." ptx ".gpu.global.b64 [%0], %1;" ::"l"(__cvta_generic_to_global(to)), "l"(word) : "memory"); \
    else asm volatile("{ .reg .b128 both; mov.b128 both, {%1, %2}; st." ptx ".gpu.global.b128 [%0], both; }"       \
                      ::"l"(__cvta_generic_to_global(to)), "l"(word.low), "l"(word.high) : "memory")
#elif defined(WOOTZ_AMD)
#define WOOTZ_LOAD(ptx, order) word = __hip_atomic_load(reinterpret_cast<const decltype(word)*>(from), order, __HIP_MEMORY_SCOPE_AGENT)
#define WOOTZ_STORE(ptx, order) __hip_atomic_store(reinterpret_cast<decltype(word)*>(to), word, order, __HIP_MEMORY_SCOPE_AGENT)
#else
#define WOOTZ_LOAD(ptx, order) expect_aligned(from, sizeof(T)), memcpy(&word, from, sizeof(T))
#define WOOTZ_STORE(ptx, order) expect_aligned(to, sizeof(T)), memcpy(to, &word, sizeof(T))
#endif

// Loads and stores that the whole device agrees on, of any type of 4, 8 or WIDEST_BYTES bytes that
// lies in global memory at a multiple of its size.
#define WOOTZ_ACCESSES(load, load_order, store, store_order)                 \
    template <class T> WOOTZ_FN T load_##load(const T* from) {               \
        typename detail::Word<T>::Type word;                                 \
        WOOTZ_LOAD(#load, load_order);                                       \
        return bit_cast<T>(word);                                            \
    }                                                                        \
    template <class T> WOOTZ_FN void store_##store(T* to, Exactly<T> value) { \
        auto word = bit_cast<typename detail::Word<T>::Type>(value);         \
        WOOTZ_STORE(#store, store_order);                                    \
    }
WOOTZ_ACCESSES(relaxed, __ATOMIC_RELAXED, relaxed, __ATOMIC_RELAXED)
WOOTZ_ACCESSES(acquire, __ATOMIC_ACQUIRE, release, __ATOMIC_RELEASE)
#undef WOOTZ_ACCESSES
#undef WOOTZ_LOAD
#undef WOOTZ_STORE

// Acquires and releases, for the whole device.
WOOTZ_FN void fence() {
#if WOOTZ_SM
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
#elif defined(WOOTZ_AMD)
    __builtin_amdgcn_fence(__ATOMIC_ACQ_REL, "agent");
#endif
}

// Spins until `ready()` holds, which a block that has already started must bring about. Each thread
// waits on its own, so `ready` may use no collective.
template <class Ready> WOOTZ_FN void wait_until(Ready ready) {
#if defined(WOOTZ_EMULATOR)
    emulator::wait_until(ready);
#else
    while (!ready()) {}
#endif
}

}  // namespace wootz::atomic
