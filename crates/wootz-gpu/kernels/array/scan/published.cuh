// How one block hands a value to others that are running. The workspace was cleared beforehand.
#pragma once
#include "wootz/atomics.cuh"

namespace wootz {

// A value that is written once. Each of its words travels with a flag of its own, so that no fence
// is needed, whatever its size.
template <class T> struct Published {
    static constexpr int WORDS = divided_up<sizeof(T), 4>;
    static_assert(WORDS <= PUBLISHED_WORDS, "the host leaves room for each");
    union Both {
        u32 words[WORDS];
        T value;
    };
    u64 flagged[WORDS];

    WOOTZ_FN void write(const T& value) {
        Both both = {};
        both.value = value;
        WOOTZ_UNROLL for (int i = 0; i < WORDS; ++i) atomic::store_relaxed(&flagged[i], u64(1) << 32 | both.words[i]);
    }

    WOOTZ_FN T await() const {
        Both both;
        atomic::wait_until([&] {
            u32 all = 1;
            WOOTZ_UNROLL for (int i = 0; i < WORDS; ++i) {
                u64 word = atomic::load_relaxed(&flagged[i]);
                both.words[i] = u32(word);
                all &= u32(word >> 32);
            }
            return all != 0;
        });
        return both.value;
    }
};

// Numbers blocks in the order that they start, so that none waits for one that has not.
WOOTZ_FN u32 take_ticket(u32* next) {
    struct Ticket { u32 number; };
    u32& number = static_shared<Ticket>().number;
    if (threadIdx.x == 0) number = atomic::add(next, 1);
    __syncthreads();
    return number;
}

}  // namespace wootz
