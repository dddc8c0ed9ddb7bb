// Stands in for a GPU compiler's built-ins when kernel text is compiled for the host.
// scheduler.rs runs each GPU thread as a coroutine, and lays out `Thread` the same way.

// The C header, since the C++ one would double the time to compile.
#define _GLIBCXX_INCLUDE_NEXT_C_HEADERS
#include <math.h>
#include <string.h>

#define WOOTZ_EMULATOR
#define __device__
#define __global__
#define __forceinline__ inline
#define __launch_bounds__(threads)

namespace emulator {

struct Coordinate { unsigned x; };

struct Thread {
    Coordinate thread, threads, block, blocks;
    void* shared;
    unsigned long long shared_bytes;
    void (*barrier)(Thread*, unsigned number, unsigned members);
    const void* (*gather)(Thread*, const void*, unsigned long long);
    void (*pause)(Thread*, bool idle);
    void (*fault)(Thread*, const char*);
    void (*start_copy)(Thread*, void*, const void*, unsigned long long);
    void (*commit_copies)(Thread*);
    void (*await_copies)(Thread*, unsigned long long);
    void* (*static_shared)(Thread*, const void*, unsigned long long);
};

// Other threads run during a wait, so each wait sets this again afterwards.
static thread_local Thread* current;

inline void fault(const char* message) { current->fault(current, message); }
inline void start_copy(void* to, const void* from, int bytes) { current->start_copy(current, to, from, bytes); }
inline void commit_copies() { current->commit_copies(current); }
inline void await_copies(int pending) { current->await_copies(current, pending); }

inline void* shared_memory(unsigned long long bytes) {
    if (bytes > current->shared_bytes) fault("the launch gave too little shared memory");
    return current->shared;
}

inline void* static_shared(const void* name, unsigned long long bytes) { return current->static_shared(current, name, bytes); }

inline const void* gather(const void* mine, unsigned long long bytes) {
    Thread* self = current;
    const void* all = self->gather(self, mine, bytes);
    current = self;
    return all;
}

// `members` is 0 for the whole block.
inline void barrier(unsigned number, unsigned members) {
    Thread* self = current;
    self->barrier(self, number, members);
    current = self;
}

// Lets other threads run until `ready()` holds.
template <class Ready> void wait_until(Ready ready) {
    Thread* self = current;
    for (bool idle = false; !idle || !ready(); idle = true) self->pause(self, idle);
    current = self;
}

}  // namespace emulator

#define threadIdx (emulator::current->thread)
#define blockIdx (emulator::current->block)
#define blockDim (emulator::current->threads)
#define gridDim (emulator::current->blocks)

inline void __syncthreads() { emulator::barrier(0, 0); }

// Only one thread runs at a time.
template <class T> T atomicAdd(T* at, T value) { T old = *at; return *at = old + value, old; }
template <class T> T atomicOr(T* at, T value) { T old = *at; return *at = old | value, old; }
template <class T> T atomicMin(T* at, T value) { T old = *at; return *at = value < old ? value : old, old; }
template <class T> T atomicMax(T* at, T value) { T old = *at; return *at = value > old ? value : old, old; }
template <class T> T atomicCAS(T* at, T expected, T value) { T old = *at; return *at = old == expected ? value : old, old; }

inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __ffsll(long long x) { return __builtin_ffsll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __clzll(long long x) { return x == 0 ? 64 : __builtin_clzll(x); }
inline unsigned __umulhi(unsigned a, unsigned b) { return static_cast<unsigned long long>(a) * b >> 32; }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) { return static_cast<unsigned __int128>(a) * b >> 64; }

template <class... Params> constexpr size_t parameter_bytes(void (*)(Params...)) { return (sizeof(Params) + ... + 0); }

template <class T> T read_unaligned(const void* bytes) {
    T value;
    return memcpy(&value, bytes, sizeof value), value;
}

template <class... Params> void run_thread(void (*kernel)(Params...), emulator::Thread* thread, const void* const* values) {
    // Only braces evaluate arguments in order.
    struct Call { Call(void (*kernel)(Params...), Params... params) { kernel(params...); } };
    emulator::current = thread;
    Call{kernel, read_unaligned<Params>(*values++)...};
}
