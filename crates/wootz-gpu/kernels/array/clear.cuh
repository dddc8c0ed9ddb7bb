// Zeroes counters and look-back states in the workspace.

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_clear, ANY_BLOCKS) {
    for (i64 i = i64(blockIdx.x) * THREADS + threadIdx.x; i < params.count; i += i64(gridDim.x) * THREADS) {
        store_pack(&params.words[4 * i], Pack<u32, 4>{});
    }
}

}  // namespace wootz
