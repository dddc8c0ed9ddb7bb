// Votes and exchanges between the lanes of a warp. Every lane must take part.
#pragma once
#include "platform.cuh"

namespace wootz::warp {

// One bit for each lane.
#if WOOTZ_WARP_SIZE == 64
using Mask = u64;
#else
using Mask = u32;
#endif

WOOTZ_FN int lane() { return threadIdx.x % WARP_SIZE; }
// The warp's place in its block.
WOOTZ_FN int index() { return threadIdx.x / WARP_SIZE; }

// Not public. Every lane's value: `Gathered(mine)[lane]`. All lanes read together, before the next exchange.
template <class T> struct Gathered {
    static_assert(sizeof(T) % 4 == 0, "lanes exchange whole words");
#if defined(WOOTZ_EMULATOR)
    const T* values;
    explicit Gathered(const T& mine) : values(static_cast<const T*>(emulator::gather(&mine, sizeof(T)))) {}
    const T& operator[](int source) const { return values[source]; }
#else
    struct Words { u32 items[sizeof(T) / 4]; } mine;
    WOOTZ_FN explicit Gathered(const T& value) : mine(bit_cast<Words>(value)) {}
    WOOTZ_FN T operator[](int source) const {
        Words theirs;
        WOOTZ_UNROLL for (int i = 0; i < int(sizeof(T) / 4); ++i) {
#if WOOTZ_SM
            theirs.items[i] = __shfl_sync(~0u, mine.items[i], source);
#else
            theirs.items[i] = __shfl(mine.items[i], source);
#endif
        }
        return bit_cast<T>(theirs);
    }
#endif
};

// Waits for the other lanes, and makes what they wrote to memory visible.
WOOTZ_FN void sync() {
#if WOOTZ_SM
    __syncwarp();
#elif defined(WOOTZ_AMD)
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
    __builtin_amdgcn_wave_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
#else
    Gathered<int>(0);
#endif
}

WOOTZ_FN Mask ballot(bool vote) {
#if WOOTZ_SM
    return __ballot_sync(~0u, vote);
#elif defined(WOOTZ_AMD)
    return Mask(__ballot(vote));
#else
    Gathered<u32> votes(vote);
    Mask mask = 0;
    for (int i = 0; i < WARP_SIZE; ++i) mask |= Mask(votes[i]) << i;
    return mask;
#endif
}

WOOTZ_FN bool any(bool vote) { return ballot(vote) != 0; }
WOOTZ_FN bool all(bool vote) { return !any(!vote); }

WOOTZ_FN Mask lanes_below() { return (Mask(1) << lane()) - 1; }

// How many lanes a mask holds, and the lowest and highest of a mask that is not empty.
WOOTZ_FN int count(Mask lanes) { return WARP_SIZE == 64 ? __popcll(lanes) : __popc(u32(lanes)); }
WOOTZ_FN int first(Mask lanes) { return (WARP_SIZE == 64 ? __ffsll(i64(lanes)) : __ffs(i32(lanes))) - 1; }
WOOTZ_FN int last(Mask lanes) { return WARP_SIZE - 1 - (WARP_SIZE == 64 ? __clzll(i64(lanes)) : __clz(i32(lanes))); }

namespace detail {

enum class Source { Lane, Below, Above, Across };

template <Source SOURCE, int WIDTH, class T> WOOTZ_FN T shuffle(T value, int by) {
    static_assert(WIDTH > 0 && WARP_SIZE % WIDTH == 0, "a logical warp is a power of two, and no wider than the real one");
    struct { u32 items[divided_up<sizeof(T), 4>]; } words = {};
    memcpy(&words, &value, sizeof(T));
#if WOOTZ_SM
    WOOTZ_UNROLL for (u32& word : words.items) {
        if constexpr (SOURCE == Source::Lane) word = __shfl_sync(~0u, word, by, WIDTH);
        else if constexpr (SOURCE == Source::Below) word = __shfl_up_sync(~0u, word, by, WIDTH);
        else if constexpr (SOURCE == Source::Above) word = __shfl_down_sync(~0u, word, by, WIDTH);
        else word = __shfl_xor_sync(~0u, word, by);
    }
#else
    int mine = lane() % WIDTH;
    int theirs = SOURCE == Source::Lane ? by & (WIDTH - 1) : SOURCE == Source::Below ? mine - by : SOURCE == Source::Above ? mine + by : mine ^ by;
    words = Gathered<decltype(words)>(words)[u32(theirs) < WIDTH ? lane() - mine + theirs : lane()];
#endif
    memcpy(&value, &words, sizeof(T));
    return value;
}

}  // namespace detail

// Another lane's value, of any trivially copyable type. Each WIDTH lanes act as a warp of their own,
// and a lane whose source would lie outside that keeps its value.
template <int WIDTH = WARP_SIZE, class T> WOOTZ_FN T shuffle(T value, int source) { return detail::shuffle<detail::Source::Lane, WIDTH>(value, source); }
template <int WIDTH = WARP_SIZE, class T> WOOTZ_FN T shuffle_up(T value, int distance) { return detail::shuffle<detail::Source::Below, WIDTH>(value, distance); }
template <int WIDTH = WARP_SIZE, class T> WOOTZ_FN T shuffle_down(T value, int distance) { return detail::shuffle<detail::Source::Above, WIDTH>(value, distance); }
template <class T> WOOTZ_FN T shuffle_xor(T value, int bits) { return detail::shuffle<detail::Source::Across, WARP_SIZE>(value, bits); }

}  // namespace wootz::warp
