// A place in a ring of STAGES stages, and the parity of the trips round it.
struct Ring {
    int stage = 0;
    u32 parity = 0;

    WOOTZ_FN void advance() {
        if (++stage == STAGES) stage = 0, parity ^= 1;
    }
};
