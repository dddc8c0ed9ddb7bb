// How a tile learns where its keys of one digit go, from the tiles before it.
//
// A state is a count under two bits of status. Statuses go up by two with each pass, so that what the
// last pass left reads as "not there yet" and the states need clearing only once.
#pragma once
#include "wootz/atomics.cuh"

namespace wootz {

template <int STRIDE> struct DigitStates {
    static constexpr int STATUS_SHIFT = 8 * sizeof(Count) - 2;
    static constexpr Count OWN = Count(1) << STATUS_SHIFT, RUNNING = 2 * OWN;

    // This tile's state. The one before it is STRIDE back.
    Count* mine;
    Count stale;

    WOOTZ_FN DigitStates(Count* mine, int pass) : mine(mine), stale(Count(pass) * RUNNING) {}

    WOOTZ_FN void publish(Count status, Count count) const { atomic::store_relaxed(mine, stale + status + count % OWN); }

    // The sum over `earlier` tiles, of which the first has only a running count. Tiles start faster
    // than a load comes back, so the states are read WINDOW at a time.
    WOOTZ_FN Count look_back(u32 earlier) const {
        Count sum = 0;
        const Count* nearest = mine - STRIDE;
        for (bool done = false; !done;) {
            atomic::wait_until([&] {
                Count states[WINDOW];
                WOOTZ_UNROLL for (int i = 0; i < WINDOW; ++i) states[i] = i < earlier ? atomic::load_relaxed(nearest - i * STRIDE) - stale : 0;
                int taken = 0;
                bool open = true;
                WOOTZ_UNROLL for (Count state : states) {
                    open &= state >= OWN;
                    if (open) sum += state, ++taken, done = state >= RUNNING;
                    open &= !done;
                }
                earlier -= taken, nearest -= taken * STRIDE;
                return taken > 0;
            });
        }
        return sum % OWN;
    }
};

}  // namespace wootz
