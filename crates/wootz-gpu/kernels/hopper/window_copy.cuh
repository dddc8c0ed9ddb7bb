// TMA's other mode: one thread asks for one tap's channels of many windows, which follow one another
// across an image, down it and on into the next. What lies outside the image comes as zeros.

#if defined(WOOTZ_EMULATOR)
inline void start_window_copy(void* to, const TensorMap& map, i32 channel, i32 x, i32 y, i32 image, u32 right, u32 down, PhaseBarrier& barrier) {
    expect_aligned(to, 8 * map.span);
    expect_aligned(map.start, 16);
    if (map.box[0] * map.element_bytes != map.span || right > 255 || down > 255 || (map.strides[0] | map.strides[1] | map.image_stride) % 16 != 0) {
        emulator::fault("the hardware would refuse these windows");
    }
    for (u64 row = 0; row < map.box[1]; ++row) {
        u64 column = i64(x) + right, line = i64(y) + down;
        for (u64 byte = 0; byte < map.span; ++byte) {
            bool inside = channel + byte / map.element_bytes < map.extents[0] && column < map.extents[1] && line < map.extents[2] && image < map.images;
            u64 offset = channel * map.element_bytes + byte + column * map.strides[0] + line * map.strides[1] + image * map.image_stride;
            static_cast<u8*>(to)[swizzled(row * map.span + byte, map.span)] = inside ? map.start[offset] : 0;
        }
        if ((x += map.steps[0]) >= i64(map.extents[1]) + map.upper[0]) x = map.lower[0], y += map.steps[1];
        if (y >= i64(map.extents[2]) + map.upper[1]) y = map.lower[1], ++image;
    }
    barrier.land(map.span * map.box[1]);
}
#else
WOOTZ_FN void start_window_copy(void* to, const TensorMap& map, i32 channel, i32 x, i32 y, i32 image, u32 right, u32 down, PhaseBarrier& barrier) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4, %5}], [%6], {%7, %8};"
                 ::"r"(shared_address(to)), "l"(&map), "r"(channel), "r"(x), "r"(y), "r"(image), "r"(shared_address(&barrier)), "h"(u16(right)), "h"(u16(down)) : "memory");
}
#endif

// An index over three modes, which moves on without dividing.
struct Odometer {
    u32 fast, middle, slow;

    WOOTZ_FN void set(u32 index, const Index* extents) {
        u32 rest = index / u32(extents[0]);
        fast = index - rest * extents[0], slow = rest / u32(extents[1]), middle = rest - slow * extents[1];
    }

    WOOTZ_FN void advance(const Odometer& by, const Index* extents) {
        fast += by.fast, middle += by.middle, slow += by.slow;
        if (fast >= u32(extents[0])) fast -= extents[0], ++middle;
        if (middle >= u32(extents[1])) middle -= extents[1], ++slow;
    }
};

// Fills a tile's panels, step after step, from a factor that SLIDES. In a depth-major panel the
// lines are windows and the depths are channels and taps; in any other it is the other way round.
template <class Factor, int LINES> struct WindowCopier {
    // The settings from here on are in pairs, as `Sliding::settings` in src/kernel/sliding.rs lists them.
    static constexpr int WINDOWS = 7, TAPS = 9, LOWER = 11, STRIDES = 13, FIRST_TAP = 15, DILATIONS = 17;
    static constexpr int LINE_EXTENTS = Factor::K_MAJOR ? WINDOWS : TAPS, DEPTH_EXTENTS = Factor::K_MAJOR ? TAPS : WINDOWS;
    static constexpr int BOXES = Factor::SLIDES ? LINES / Factor::BOX_LINES : 1;
    Odometer lines[BOXES], depth, step;

    WOOTZ_FN WindowCopier(const Params& params, u32 first_line, u32 first_depth) {
        if constexpr (Factor::SLIDES) {
            // Lines past the edge may hold anything, but their taps must stay in range.
            u32 size = params.axes[is_same<Factor, RowFactor> ? ROWS : COLUMNS].size;
            WOOTZ_UNROLL for (int box = 0; box < BOXES; ++box) {
                u32 line = first_line + box * Factor::BOX_LINES;
                lines[box].set(line < size ? line : 0, params.settings + LINE_EXTENTS);
            }
            depth.set(first_depth, params.settings + DEPTH_EXTENTS);
            step.set(TILE_K, params.settings + DEPTH_EXTENTS);
        }
    }

    WOOTZ_FN void start(const Params& params, Panel<Factor, LINES>& panel, const TensorMap& map, PhaseBarrier& barrier) {
        auto along = [&](int axis, int first, int apart, u32 index) { return i32(params.settings[first + axis] + i32(index) * params.settings[apart + axis]); };
        WOOTZ_UNROLL for (int box = 0; box < BOXES; ++box) {
            Odometer window = Factor::K_MAJOR ? lines[box] : depth, tap = Factor::K_MAJOR ? depth : lines[box];
            start_window_copy(panel.at(box * Factor::BOX_LINES, 0), map, tap.fast, along(0, LOWER, STRIDES, window.fast), along(1, LOWER, STRIDES, window.middle), window.slow,
                              along(0, FIRST_TAP, DILATIONS, tap.middle), along(1, FIRST_TAP, DILATIONS, tap.slow), barrier);
        }
        depth.advance(step, params.settings + DEPTH_EXTENTS);
    }
};
