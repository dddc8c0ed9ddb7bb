// Expands runs, each a value and a length, a tile at a time.
#pragma once
#include "block_scan.cuh"
#include "search.cuh"

namespace wootz::block {

template <class T, int THREADS, int RUNS> struct RunStorage {
    ScanStorage<u32, THREADS> scan;
    u32 begins[THREADS * RUNS];
    T values[THREADS * RUNS];
};

// Takes RUNS neighbouring runs from each thread, and returns the sum of their lengths.
template <class T, int THREADS, int RUNS> WOOTZ_FN u32 set_runs(RunStorage<T, THREADS, RUNS>& storage, const T (&values)[RUNS], const u32 (&lengths)[RUNS]) {
    Scanned<u32> begin = exclusive_scan(storage.scan, detail::fold(lengths, op::Sum{}), 0, op::Sum{});
    WOOTZ_UNROLL for (int i = 0; i < RUNS; begin.value += lengths[i++]) {
        storage.begins[threadIdx.x * RUNS + i] = begin.value;
        storage.values[threadIdx.x * RUNS + i] = values[i];
    }
    __syncthreads();
    return begin.total;
}

// The blocked tile that starts `first` items into the runs, and each item's place in its run. Items
// past the end are unspecified. This only reads the storage, so calls need no barrier between them.
template <class T, int THREADS, int RUNS, int N>
WOOTZ_FN void decode_runs(const RunStorage<T, THREADS, RUNS>& storage, u32 first, T (&items)[N], u32 (&places)[N]) {
    int next = 1;
    WOOTZ_UNROLL for (int i = 0; i < N; ++i) {
        u32 place = first + threadIdx.x * N + i;
        auto has_begun = [&](int run) { return storage.begins[run] <= place; };
        if (next < THREADS * RUNS && has_begun(next)) next = partition_point(next + 1, THREADS * RUNS, has_begun);
        items[i] = storage.values[next - 1], places[i] = place - storage.begins[next - 1];
    }
}

}  // namespace wootz::block
