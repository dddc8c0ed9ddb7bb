// Wide loads and stores, and asynchronous copies into shared memory.
#pragma once
#include "numbers.cuh"

namespace wootz {

// N neighbouring elements that move in as few instructions as their size allows.
template <class T, int N> struct alignas(lesser<sizeof(T) * N, 16>) Pack {
    T items[N];
    WOOTZ_FN T& operator[](int i) { return items[i]; }
    WOOTZ_FN const T& operator[](int i) const { return items[i]; }
};

// A pack as whole words. Copied as small items, it would be taken apart in registers.
#if defined(WOOTZ_AMD)
// AMD's compiler takes even an array of words apart, but not a vector.
template <class T, int N> struct VectorOf { typedef T Type __attribute__((ext_vector_type(N))); };
template <class T> struct VectorOf<T, 1> { using Type = T; };
template <int BYTES> struct WordsOf { using Type = Pack<typename VectorOf<u32, lesser<BYTES / 4, 4>>::Type, divided_up<BYTES, 16>>; };
#else
template <int BYTES> struct WordsOf { using Type = Pack<u32, BYTES / 4>; };
#endif
template <> struct WordsOf<2> { using Type = u16; };
template <> struct WordsOf<1> { using Type = u8; };

// Makes AMD's compiler have a value ready here, and use it no earlier. Left alone, it moves
// arithmetic down past branches until the operands spill, and moves a load's first use up to the load.
#if defined(WOOTZ_AMD)
template <class T> WOOTZ_FN void settle(T& value) {
    if constexpr (is_complex<T>) {
        settle(value.re), settle(value.im);
    } else if constexpr (__is_class(T)) {
        WOOTZ_UNROLL for (auto& item : value.items) settle(item);
    } else if constexpr (sizeof(T) > 1) {
        asm volatile("" : "+v"(value));
    }
}
#else
template <class T> WOOTZ_FN void settle(T&) {}
#endif

// In these two, `from` is aligned as the pack is.
template <int N, class T> WOOTZ_FN auto load_words(const T* from) {
    expect_aligned(from, alignof(Pack<T, N>));
    return *reinterpret_cast<const typename WordsOf<sizeof(T) * N>::Type*>(from);
}

template <int N, class T> WOOTZ_FN Pack<T, N> load_pack(const T* from) {
    expect_aligned(from, alignof(Pack<T, N>));
    if constexpr (sizeof(T) >= 4) return *reinterpret_cast<const Pack<T, N>*>(from);
    else return bit_cast<Pack<T, N>>(load_words<N>(from));
}

template <int N, class T> WOOTZ_FN void store_pack(T* to, const Pack<T, N>& pack) {
    using Words = typename WordsOf<sizeof(T) * N>::Type;
    expect_aligned(to, alignof(Pack<T, N>));
    if constexpr (sizeof(T) >= 4) *reinterpret_cast<Pack<T, N>*>(to) = pack;
    else *reinterpret_cast<Words*>(to) = bit_cast<Words>(pack);
}

template <class To, class From, int N> WOOTZ_FN Pack<To, N> convert_pack(const Pack<From, N>& pack) {
    if constexpr (is_same<To, From>) return pack;
#if WOOTZ_SM >= 80
    // One instruction rounds and packs two, at full rate.
    if constexpr (is_same<From, f32> && (is_same<To, f16> || is_same<To, bf16>) && N % 2 == 0) {
        Pack<u32, N / 2> pairs;
        WOOTZ_UNROLL for (int i = 0; i < N / 2; ++i) {
            f32 low = pack[2 * i], high = pack[2 * i + 1];
            if constexpr (is_same<To, f16>) asm("cvt.rn.f16x2.f32 %0, %1, %2;" : "=r"(pairs[i]) : "f"(high), "f"(low));
            else asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pairs[i]) : "f"(high), "f"(low));
        }
        return bit_cast<Pack<To, N>>(pairs);
    }
#endif
    Pack<To, N> converted;
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) converted[i] = convert<To>(pack[i]);
    return converted;
}

#if WOOTZ_SM
WOOTZ_FN u32 shared_address(const void* pointer) { return u32(__cvta_generic_to_shared(pointer)); }
#elif defined(WOOTZ_EMULATOR)
inline u32 shared_address(const void* pointer) { return static_cast<const u8*>(pointer) - &shared_memory<u8>(); }
#endif

// Starts copying 4, 8 or 16 aligned bytes from global to shared memory. Unless `live`, it writes
// zeros and `from` may point anywhere. The bytes are there once `await_copies` has covered them.
// KEEP asks for them to stay in L1 too.
template <int BYTES, bool KEEP = false> WOOTZ_FN void start_copy(void* to, const void* from, bool live) {
#if defined(WOOTZ_EMULATOR)
    expect_aligned(to, BYTES);
    if (live) expect_aligned(from, BYTES);
    emulator::start_copy(to, live ? from : nullptr, BYTES);
#elif WOOTZ_SM >= 80
    // Only 16-byte copies can bypass L1. The rest of the line is soon wanted by a neighbouring tile.
    if constexpr (BYTES == 16 && !KEEP) {
        asm volatile("cp.async.cg.shared.global.L2::128B [%0], [%1], 16, %2;" ::"r"(shared_address(to)), "l"(from), "r"(live ? 16 : 0));
    } else {
        asm volatile("cp.async.ca.shared.global.L2::128B [%0], [%1], %2, %3;" ::"r"(shared_address(to)), "l"(from), "n"(BYTES), "r"(live ? BYTES : 0));
    }
#else
    store_pack(static_cast<u32*>(to), live ? load_pack<BYTES / 4>(static_cast<const u32*>(from)) : Pack<u32, BYTES / 4>{});
#endif
}

// Closes this thread's current group of copies, which may be empty.
WOOTZ_FN void commit_copies() {
#if defined(WOOTZ_EMULATOR)
    emulator::commit_copies();
#elif WOOTZ_SM >= 80
    asm volatile("cp.async.commit_group;");
#endif
}

// Waits for all but this thread's newest PENDING groups.
template <int PENDING> WOOTZ_FN void await_copies() {
#if defined(WOOTZ_EMULATOR)
    emulator::await_copies(PENDING);
#elif WOOTZ_SM >= 80
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

}  // namespace wootz
