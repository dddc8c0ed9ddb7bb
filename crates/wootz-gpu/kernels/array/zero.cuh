// Zeroes an operand of any layout.

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_zero, ANY_BLOCKS) {
    u64 len = params.items.len;
    for (u64 i = u64(blockIdx.x) * THREADS + threadIdx.x; i < params.count; i += u64(gridDim.x) * THREADS) {
        params.items.row(i / len)[i % len] = {};
    }
}

}  // namespace wootz
