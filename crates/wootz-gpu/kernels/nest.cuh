// The parameter that every tensor kernel takes, and the walk from an index to operand offsets.
//
// The host defines these first: Index (i32 or i64), Number (the arithmetic), Output (its element
// type), the counts INPUTS, SCALARS, SETTINGS and DIGITS, and COORDINATES_0 and COORDINATES_1.
// src/kernel/parameters.rs writes the bytes.

#include "digits.cuh"
#include "launch.cuh"

// Comes before a kernel's first access to global memory.
WOOTZ_FN void await_turn() {
#if defined(WOOTZ_STARTS_EARLY)
    follow_previous_launch();
#endif
}

// Several modes counted as one index from 0 to `size`: digits `first` to `last`, fastest first.
struct Axis {
    Index first, last, size;
};

// A window may hang over the edge of a factor, which counts as zero there. The factor's coordinates
// are then bit fields of one Index, which the loops move as if it were the offset of another input.
template <int FACTOR> constexpr int COORDINATES = FACTOR == 0 ? COORDINATES_0 : COORDINATES_1;
template <int FACTOR> constexpr bool BOUNDED = COORDINATES<FACTOR> > 0;

struct Bounds {
    // The coordinates where the loops start, the last ones inside, and each field's top bit.
    Index origin, last, signs;

    // The lowest field that is negative shows its sign, since none below it has borrowed.
    WOOTZ_FN bool hold(Index coordinates) const { return ((coordinates | (last - coordinates)) & signs) == 0; }
};

struct Params {
    const void* inputs[INPUTS];
    Output* output;
    union { Number value; u64 room[2]; } scalars[SCALARS];
    Index settings[SETTINGS];
    Axis axes[6];
    Digit digits[DIGITS];
    Bounds bounds[2];

    template <int FACTOR> WOOTZ_FN bool is_inside(const Offsets& at) const {
        return !BOUNDED<FACTOR> || bounds[FACTOR].hold(bounds[FACTOR].origin + at.of[COORDINATES<FACTOR>]);
    }

    // The strides between neighbours along an axis's fastest mode, where packs lie.
    WOOTZ_FN const Offsets& steps(int axis) const { return digits[axes[axis].first].strides; }

    // Takes several indices at once, so that each digit is fetched once and the loads that follow
    // can all be in flight together. An index past the end gives the offsets of index 0.
    template <int N> WOOTZ_FN void locate(int axis, const Index (&indices)[N], Offsets (&at)[N]) const {
        Index rest[N];
        WOOTZ_UNROLL for (int i = 0; i < N; ++i) {
            rest[i] = indices[i] < axes[axis].size ? indices[i] : 0;
            at[i] = {};
        }
        int last = axes[axis].last;
        WOOTZ_NO_UNROLL for (int position = axes[axis].first; position < last; ++position) {
            const Digit& digit = digits[position];
            WOOTZ_UNROLL for (int i = 0; i < N; ++i) {
                Index quotient = digit.quotient(rest[i]);
                at[i].advance(digit.strides, rest[i] - quotient * digit.extent);
                rest[i] = quotient;
            }
        }
        WOOTZ_UNROLL for (int i = 0; i < N; ++i) at[i].advance(digits[last].strides, rest[i]);
    }

    WOOTZ_FN Offsets locate(int axis, Index index) const {
        Offsets at[1];
        locate(axis, {index}, at);
        return at[0];
    }
};

// Reads and writes the packs that start at `at`.
struct Place {
    const Params& params;
    Offsets at;
    int axis;

    template <int INPUT, class T, int N, Access ACCESS> WOOTZ_FN Pack<T, N> read() const {
        const T* from = static_cast<const T*>(params.inputs[INPUT]) + at.of[INPUT];
        if constexpr (ACCESS == Access::Packed) {
            return load_pack<N>(from);
        } else {
            Index step = ACCESS == Access::Broadcast ? 0 : params.steps(axis).of[INPUT];
            Pack<T, N> pack;
            WOOTZ_UNROLL for (int i = 0; i < N; ++i) pack[i] = from[i * step];
            return pack;
        }
    }

    template <Access ACCESS, class T, int N> WOOTZ_FN void write(const Pack<T, N>& values) const {
        Output* to = params.output + at.of[OUTPUT];
        Pack<Output, N> pack = convert_pack<Output>(values);
        if constexpr (ACCESS == Access::Packed) {
            store_pack(to, pack);
        } else {
            WOOTZ_UNROLL for (int i = 0; i < N; ++i) to[i * params.steps(axis).of[OUTPUT]] = pack[i];
        }
    }
};

// The host writes each expression as a struct with WIDTH (elements in a pack), Inputs, `load`,
// `value` and `is_identity` (whether `value` is just the accumulator). This evaluates a whole pack.
template <class Expression>
WOOTZ_FN Pack<Number, Expression::WIDTH> evaluate(const Params& params, const typename Expression::Inputs& inputs, Pack<Number, Expression::WIDTH> accumulators = {}) {
    WOOTZ_UNROLL for (int i = 0; i < Expression::WIDTH; ++i) accumulators[i] = Expression::value(params, inputs, i, accumulators[i]);
    return accumulators;
}

// Shares LINES lines of PACKS packs among THREADS threads, with LANES neighbouring threads along a line.
template <int PACKS, int LINES, int LANES, int THREADS> struct Spread {
    static_assert(PACKS % LANES == 0 && THREADS % LANES == 0, "lanes tile a line and the block");
    static constexpr int LINES_AT_ONCE = THREADS / LANES;
    static constexpr int PACKS_EACH = PACKS / LANES;
    static constexpr int LINES_EACH = divided_up<LINES, LINES_AT_ONCE>;

    static WOOTZ_FN int pack(int i) { return threadIdx.x % LANES + i * LANES; }
    static WOOTZ_FN int line(int i) { return threadIdx.x % THREADS / LANES + i * LINES_AT_ONCE; }
    static WOOTZ_FN bool has_line(int i) { return (i + 1) * LINES_AT_ONCE <= LINES || line(i) < LINES; }
};
