// Runs the user's statements on each index. A thread takes UNROLL units of WIDTH neighbouring items.
// INPUTS and OUTPUTS apply a macro to each operand's name.

namespace wootz {

template <class Operand> struct Unit {
    using T = typename Operand::T;
    static constexpr int BYTES = sizeof(T) * WIDTH;
    static constexpr bool WIDE = Operand::PACKED && (BYTES & (BYTES - 1)) == 0 && Operand::ALIGNMENT >= lesser<BYTES, 16>;
    Item<T, WIDTH> items;

    WOOTZ_FN void load(const Operand& from, u64 row, i64 first, int count) {
        if constexpr (WIDE) {
            if (count == WIDTH) return void(items = bit_cast<Item<T, WIDTH>>(load_pack<WIDTH>(&from.row(row)[first])));
        }
        WOOTZ_UNROLL for (int j = 0; j < WIDTH; ++j) {
            if (j < count) items[j] = from.row(row)[first + j];
        }
    }

    WOOTZ_FN void store(const Operand& to, u64 row, i64 first, int count) const {
        if constexpr (WIDE) {
            if (count == WIDTH) return store_pack(&to.row(row)[first], bit_cast<Pack<T, WIDTH>>(items));
        }
        WOOTZ_UNROLL for (int j = 0; j < WIDTH; ++j) {
            if (j < count) to.row(row)[first + j] = items[j];
        }
    }
};

#define DECLARE(name) Unit<decltype(Params::name)> name = {};
#define LOAD(name) name.load(params.name, row, first, count);
#define STORE(name) name.store(params.name, row, first, count);
#define SEE(name) auto seen_##name = as_seen(name.items[j]);
#define PASS(name) , seen_##name
#define KEEP(name) name.items[j] = as_stored<typename decltype(name)::T>(seen_##name);

struct Units {
    u64 row;
    i64 first;
    int count;
    INPUTS(DECLARE) OUTPUTS(DECLARE)

    WOOTZ_FN void locate(const Params& params, u64 unit) {
        row = decltype(Params::x)::HAS_ROWS ? unit / params.units_in_row : 0;
        first = (unit - row * params.units_in_row) * WIDTH;
        count = unit < params.units ? op::min<i64>(WIDTH, params.x.len - first) : 0;
    }

    WOOTZ_FN void load(const Params& params) {
        INPUTS(LOAD)
        if constexpr (UPDATE) { OUTPUTS(LOAD) }
    }

    WOOTZ_FN void finish(const Params& params) {
        WOOTZ_UNROLL for (int j = 0; j < WIDTH; ++j) {
            if (j >= count) break;
            INPUTS(SEE) OUTPUTS(SEE)
            Body::run(row * params.x.len + first + j INPUTS(PASS) OUTPUTS(PASS));
            OUTPUTS(KEEP)
        }
        OUTPUTS(STORE)
    }
};

WOOTZ_ARRAY_KERNEL(wootz_for_each, ANY_BLOCKS) {
    for (u64 unit = u64(blockIdx.x) * THREADS * UNROLL + threadIdx.x; unit < params.units; unit += u64(gridDim.x) * THREADS * UNROLL) {
        Units units[UNROLL];
        bool whole = true;
        WOOTZ_UNROLL for (int u = 0; u < UNROLL; ++u) units[u].locate(params, unit + u * THREADS), whole &= units[u].count == WIDTH;
        // On a path of their own, whole units need no test for each item, and narrow items stay in their words.
        if (whole) {
            WOOTZ_UNROLL for (Units& one : units) one.count = WIDTH, one.load(params);
            WOOTZ_UNROLL for (Units& one : units) one.finish(params);
        } else {
            WOOTZ_NO_UNROLL for (int u = 0; u < UNROLL; ++u) {
                Units one;
                one.locate(params, unit + u * THREADS), one.load(params), one.finish(params);
            }
        }
    }
}

}  // namespace wootz
