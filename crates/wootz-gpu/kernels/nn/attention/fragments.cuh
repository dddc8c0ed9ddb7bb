// What the tensor-core kernels share. A block has a tile of OWN lines: queries or, if OWNS_KEYS, keys.
// Each warp has 16 of them, so a group of four has 64, and meets the other side STEP lines at a time.
// Sums lie in the lanes as in hopper/wgmma.cuh, which is also how mma.sync leaves them.
#pragma once
#include "scores.cuh"

namespace wootz {

#include "hopper/swizzle.cuh"

// Lines in shared memory, as TMA leaves them: for each 64 features, every line's 128 swizzled bytes.
template <int LINES, int WIDTH> struct alignas(1024) Sheet {
    static constexpr int SPAN = 128, FEATURES = SPAN / sizeof(Element), PART_BYTES = LINES * SPAN;
    u8 bytes[WIDTH / FEATURES * PART_BYTES];

    // Before the swizzle.
    static constexpr WOOTZ_FN u32 offset(u32 line, u32 feature) { return feature / FEATURES * PART_BYTES + line * SPAN + feature % FEATURES * sizeof(Element); }
    WOOTZ_FN Element* at(u32 line, u32 feature) { return reinterpret_cast<Element*>(bytes + swizzled(offset(line, feature), SPAN)); }
};

// A thread's share of 64 rows of COLUMNS sums, and the same rounded to be a product's first factor.
template <int COLUMNS> using Sums = Pack<f32, COLUMNS / 2>;
template <int COLUMNS> using Rounded = Pack<u32, COLUMNS / 4>;

template <int N> WOOTZ_FN Pack<u32, N / 2> rounded(const Pack<f32, N>& sums) { return bit_cast<Pack<u32, N / 2>>(convert_pack<Element>(sums)); }

// Which of a thread's two rows sum `i` is in, the row's place among the 64, and the sum's column.
constexpr WOOTZ_FN int half_of(int i) { return i / 2 % 2; }
WOOTZ_FN int row_of(int half) { return threadIdx.x / 32 % 4 * 16 + warp::lane() / 4 + 8 * half; }
WOOTZ_FN int column_of(int i) { return warp::lane() % 4 * 2 + (i / 4 * 8 + i % 2); }

// Scores are kept in units of ln 2, unless there is a bias, which that might make overflow.
constexpr f32 UNIT = BIASED ? 1 : LOG2_E;
WOOTZ_FN f32 power(f32 x) { return BIASED ? exponential(x) : power_of_two(x); }

struct Tile {
    Index batch, head, first;
    // The other side's first line, and the steps from there in each head. There is always one.
    Index start, steps;

    // Long and short causal tiles alternate, so that a run of two is the same work anywhere.
    WOOTZ_FN Tile(const Params& params, u32 number) {
        u32 tiles = params.tiles, layer = number / tiles, place = number % tiles, heads = params.own_heads;
        batch = layer / heads, head = layer % heads;
        first = (place % 2 ? place / 2 : tiles - 1 - place / 2) * OWN;
        Index end = OWNS_KEYS ? Index(params.queries) : WRITES_BIAS ? Index(params.keys) : Head{params}.reach(least(first + OWN, params.queries) - 1);
        start = OWNS_KEYS ? most(least(first - Index(params.causal), end - 1), 0) : 0;
        steps = most((end - start + STEP - 1) / STEP, 1);
    }
};

// Bit i tells whether dropout keeps the weight in the place of sum i. The lanes that share a quad
// of keys each draw for other queries, four draws at a time, since each is one long chain.
WOOTZ_FN u64 kept_weights(const Head& head, Index own, Index other) {
    u64 kept = 0;
    if constexpr (OWNS_KEYS) {
        int place = warp::lane() / 4 % 4;
        _Pragma("unroll 4") for (int i = 0; i < STEP / 2; i += 4) kept |= u64(head.kept(other + column_of(i + place), (own + row_of(half_of(place))) / 4)) << i;
        u64 mine = 0;
        WOOTZ_UNROLL for (int i = 0; i < 4; ++i) mine |= (warp::shuffle<16>(kept, 4 * i + warp::lane() % 4) >> place & 0x1111111111111111) << i;
        return mine;
    } else {
        int place = warp::lane() % 2;
        _Pragma("unroll 4") for (int i = 0; i < STEP / 2; i += 4) kept |= u64(head.kept(own + row_of(place), (other + column_of(i)) / 4)) << i;
        u64 theirs = warp::shuffle_xor(kept, 1), pairs = 0x3333333333333333;
        return place ? (theirs >> 2 & pairs) | (kept & ~pairs) : (kept & pairs) | (theirs & pairs) << 2;
    }
}

// Makes a group's products into scores, but for the factor that it returns, which is positive.
// Most steps hide nothing, and leave the scale to the instruction that subtracts the row's origin.
WOOTZ_FN f32 make_scores(Sums<STEP>& sums, const Head& head, Index own, Index other) {
    f32 scale = head.params.scale[0] * UNIT;
    bool sees_all = OWNS_KEYS ? own + 64 <= head.reach(other) : other + STEP <= head.reach(own);
#if MASKED || BIASED
    if (sees_all && (OWNS_KEYS ? other + STEP : own + 64) <= Index(head.params.queries)) {
        constexpr int RUN = BIAS_RUN == 2 && !OWNS_KEYS ? 2 : 1;
        Index row = own + row_of(0), column = other + column_of(0);
        const BiasElement* first = OWNS_KEYS ? head.bias_at(column, row) : head.bias_at(row, column);
        WOOTZ_UNROLL for (int i = 0; i < STEP / 2; i += RUN) {
            int down = 8 * half_of(i), across = i / 4 * 8 + i % 2;
            auto biases = load_pack<RUN>(first + (OWNS_KEYS ? head.bias_offset(across, down) : head.bias_offset(down, across)));
            WOOTZ_UNROLL for (int j = 0; j < RUN; ++j) sums[i + j] = head.with_bias(sums[i + j], scale, biases[j]);
        }
        return 1;
    }
#else
    if (sees_all && scale > 0) return scale;
#endif
    WOOTZ_UNROLL for (int i = 0; i < STEP / 2; ++i) {
        Index row = own + row_of(half_of(i)), column = other + column_of(i);
        sums[i] = OWNS_KEYS ? head.score(sums[i], scale, column, row) : head.score(sums[i], scale, row, column);
    }
    return 1;
}

// Writes one of a thread's two rows.
template <class To, int N> WOOTZ_FN void write_row(const To& to, Element* line, Index width, const Pack<f32, N>& sums, int half, f32 factor) {
    WOOTZ_UNROLL for (int i = 0; i < N; i += 4) to.write(line, column_of(i), width, Pack<f32, 2>{{sums[i + 2 * half] * factor, sums[i + 2 * half + 1] * factor}});
}

}  // namespace wootz
