// The tensor memory accelerator (TMA): one thread asks for a box of a three-mode tensor, and the
// hardware swizzles it into shared memory, with zeros past the edges.
#include "barriers.cuh"
#include "swizzle.cuh"

#if defined(WOOTZ_EMULATOR)
// As `TensorMap::emulated` in src/kernel/tensor_map.rs writes it. Strides are in bytes.
struct alignas(64) TensorMap {
    const u8* start;
    u64 element_bytes, span, extents[3], strides[2], box[2];
    // For window_copy.cuh.
    u64 images, image_stride;
    i32 lower[2], upper[2], steps[2];
};

inline void start_box_copy(void* to, const TensorMap& map, u32 x, u32 y, u32 z, PhaseBarrier& barrier) {
    expect_aligned(to, 8 * map.span);
    expect_aligned(map.start, 16);
    if (map.box[0] * map.element_bytes != map.span || map.box[1] > 256 || (map.strides[0] | map.strides[1]) % 16 != 0) {
        emulator::fault("the hardware would refuse this tensor map");
    }
    for (u64 row = 0; row < map.box[1]; ++row) {
        for (u64 byte = 0; byte < map.span; ++byte) {
            bool inside = x + byte / map.element_bytes < map.extents[0] && y + row < map.extents[1] && z < map.extents[2];
            u64 offset = x * map.element_bytes + byte + (y + row) * map.strides[0] + z * map.strides[1];
            static_cast<u8*>(to)[swizzled(row * map.span + byte, map.span)] = inside ? map.start[offset] : 0;
        }
    }
    barrier.land(map.span * map.box[1]);
}
#else
struct alignas(64) TensorMap { u64 opaque[16]; };

WOOTZ_FN void start_box_copy(void* to, const TensorMap& map, u32 x, u32 y, u32 z, PhaseBarrier& barrier) {
    asm volatile("cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];"
                 ::"r"(shared_address(to)), "l"(&map), "r"(x), "r"(y), "r"(z), "r"(shared_address(&barrier)) : "memory");
}
#endif
static_assert(sizeof(TensorMap) == 128, "the host leaves this much room");
