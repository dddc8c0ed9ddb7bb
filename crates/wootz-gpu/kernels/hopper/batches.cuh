// What surrounds a warpgroup's instructions to Hopper's tensor cores, which run in batches.

constexpr int GROUP_THREADS = 128;

// How an instruction finds a factor in shared memory. In units of 16 bytes: the start, the step
// between spans of one depth, and the step between eights of spans. The top bits give the span.
template <u64 SPAN, u64 ACROSS_BYTES> WOOTZ_FN u64 describe_panel(u32 address) {
    constexpr u64 MODE = SPAN == 128 ? 1 : SPAN == 64 ? 2 : 3;
    return (address & 0x3ffff) / 16 | ACROSS_BYTES / 16 << 16 | SPAN / 2 << 32 | MODE << 62;
}

#if defined(WOOTZ_EMULATOR)
inline void open_batch() {}
inline void close_batch() {}
#else
WOOTZ_FN void open_batch() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }
WOOTZ_FN void close_batch() { asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory"); }

// Waits for all but the newest PENDING batches.
template <int PENDING> WOOTZ_FN void await_batches() { asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory"); }

// Keeps the compiler from moving a register's uses across this point.
WOOTZ_FN void pin(f32& word) { asm volatile("" : "+f"(word)::"memory"); }
WOOTZ_FN void pin(i32& word) { asm volatile("" : "+r"(word)::"memory"); }
WOOTZ_FN void pin(u32& word) { asm volatile("" : "+r"(word)::"memory"); }
#endif
