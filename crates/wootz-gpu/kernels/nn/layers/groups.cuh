// A thread's share of a group of elements that is folded and then mapped, as a row of a softmax is.
//
// `params.kept` counts the groups and `params.folded` their members. A pack lies along the first of the
// one or, unless PACKS_KEPT, of the other. ACROSS neighbouring threads take neighbouring groups, and LANES
// threads share each. The operands `a` and `b` are read once and held, unless HOLD is Nowhere.
#pragma once
#include "wootz/warp.cuh"

namespace wootz {

constexpr int TEAM = ACROSS * LANES;
constexpr int GROUPS_IN_BLOCK = THREADS / LANES;
constexpr int GROUPS_IN_PACK = PACKS_KEPT ? WIDTH : 1;
constexpr bool ONE_GROUP = GROUPS_IN_PACK == 1;

using A = decltype(Params::a);
using B = decltype(Params::b);

// One pack of a group. `item` tells it from the thread's others in registers.
struct Member : Place {
    Values a, b;
    int item;
};

struct Add {
    static WOOTZ_FN Number identity() { return 0; }
    static WOOTZ_FN Number join(Number x, Number y) { return x + y; }
};

// Leaves out NaN.
struct Highest {
    static WOOTZ_FN Number identity() { return op::Greatest::identity<Number>(); }
    static WOOTZ_FN f32 join(f32 x, f32 y) { return ::fmaxf(x, y); }
    static WOOTZ_FN f64 join(f64 x, f64 y) { return ::fmax(x, y); }
};

// Gives every thread of a group the same total.
template <class Op, int N> WOOTZ_FN void join_lanes(Item<Number, N>& totals) {
    constexpr int WARPS = TEAM / WARP_SIZE;
    WOOTZ_UNROLL for (int bit = ACROSS; bit < lesser<TEAM, WARP_SIZE>; bit *= 2) {
        WOOTZ_UNROLL for (Number& total : totals.items) total = Op::join(total, warp::shuffle_xor(total, bit));
    }
    if constexpr (WARPS > 1) {
        auto& of_warps = static_shared<Number[N][THREADS / WARP_SIZE][ACROSS]>();
        int first = threadIdx.x / TEAM * WARPS, column = threadIdx.x % ACROSS;
        if (warp::lane() < ACROSS) {
            WOOTZ_UNROLL for (int i = 0; i < N; ++i) of_warps[i][warp::index()][column] = totals[i];
        }
        __syncthreads();
        WOOTZ_UNROLL for (int i = 0; i < N; ++i) {
            totals[i] = of_warps[i][first][column];
            WOOTZ_UNROLL for (int other = 1; other < WARPS; ++other) totals[i] = Op::join(totals[i], of_warps[i][first + other][column]);
        }
        __syncthreads();
    }
}

struct Group {
    const Params* params;
    // Of what the group has just one of, such as its mean.
    Place own;
    // The block's packs of the group. The first of all starts `overhang` elements early, to be aligned.
    Index begin, end, overhang;
    A::Words held_a[ITEMS];
    B::Words held_b[ITEMS];

    static WOOTZ_FN int lane() { return threadIdx.x % TEAM / ACROSS; }
    static WOOTZ_FN Index number(Index block) { return block * GROUPS_IN_BLOCK + threadIdx.x / TEAM * ACROSS + threadIdx.x % ACROSS; }

    // The last phase runs backwards, to meet first what the first left in the cache.
    WOOTZ_FN explicit Group(const Params& given) : Group(given, PHASE == Phase::Finish ? gridDim.x - 1 - blockIdx.x : blockIdx.x) {}

    WOOTZ_FN Group(const Params& given, u32 block) : params(&given) {
        u32 split = PHASE == Phase::Whole ? 0 : block / u32(given.blocks);
        Index index = number(block - split * u32(given.blocks));
        own = {given.kept.locate(index) + given.splits.locate(split), index < given.kept.size ? WHOLE_PACK : 0};
        overhang = RAGGED ? given.a.offset(own) & (WIDTH - 1) : 0;
        begin = split * Index(given.chunk);
        end = own.live ? op::min<Index>(begin + Index(given.chunk), given.folded.size) : 0;
        if (HOLD == Hold::Registers) fetch(begin + lane(), held_a, held_b);
        if (HOLD != Hold::Shared) return;
        for (Index pack = begin + lane(), item = 0; pack < end; pack += LANES, ++item) {
            stage(given.a, place(pack), staged<A>(item, 0));
            if (B::PRESENT) stage(given.b, place(pack), staged<B>(item, 1));
        }
        commit_copies();
        await_copies<0>();
    }

    // How many of the group's elements the block has.
    WOOTZ_FN Number count() const {
        constexpr int STEP = WIDTH / GROUPS_IN_PACK;
        Index elements = op::min<Index>(end * STEP - overhang, Index(params->len)) - op::max<Index>(begin * STEP - overhang, 0);
        return Number(op::max<Index>(elements, 0));
    }

    template <class Visit> WOOTZ_FN void for_each(Visit visit) const {
        if (HOLD == Hold::Registers) {
            visit_items(begin + lane(), held_a, held_b, visit);
        } else if (HOLD == Hold::Shared) {
            _Pragma("unroll 2") for (Index pack = begin + lane(), item = 0; pack < end; pack += LANES, ++item) {
                A::Words a = staged<A>(item, 0);
                visit_pack(place(pack), a, B::PRESENT ? staged<B>(item, 1) : B::Words{}, 0, visit);
            }
        } else {
            WOOTZ_NO_UNROLL for (Index pack = begin + lane(); pack < end; pack += LANES * ITEMS) {
                A::Words a[ITEMS];
                B::Words b[ITEMS];
                fetch(pack, a, b);
                visit_items(pack, a, b, visit);
            }
        }
    }

    // N folds at once. `terms` gives an Item<Values, N> for each member.
    template <class Op, int N, class Terms> WOOTZ_FN Item<Values, N> folds(Terms terms) const {
        Item<Number, N * GROUPS_IN_PACK> totals;
        WOOTZ_UNROLL for (Number& total : totals.items) total = Op::identity();
        for_each([&](const Member& member) {
            Item<Values, N> term = terms(member);
            WOOTZ_UNROLL for (int i = 0; i < N * WIDTH; ++i) {
                Number& total = totals[i / WIDTH * GROUPS_IN_PACK + i % GROUPS_IN_PACK];
                if (!RAGGED || member.has(i % WIDTH)) total = Op::join(total, term[i / WIDTH][i % WIDTH]);
            }
        });
        join_lanes<Op>(totals);
        Item<Values, N> results;
        WOOTZ_UNROLL for (int i = 0; i < N * WIDTH; ++i) results[i / WIDTH][i % WIDTH] = totals[i / WIDTH * GROUPS_IN_PACK + i % GROUPS_IN_PACK];
        return results;
    }

    template <class Op, class Term> WOOTZ_FN Values fold(Term term) const {
        return folds<Op, 1>([&](const Member& member) { return Item<Values, 1>{{term(member)}}; })[0];
    }

    template <class To> WOOTZ_FN void record(const To& to, const Values& values) const {
        if (lane() == 0) to.write(own, values);
    }

private:
    WOOTZ_FN Place place(Index pack) const {
        Place place = {own.at + params->folded.locate(pack), pack < end ? WHOLE_PACK : 0};
        if (RAGGED) {
            Index left = Index(params->len) + overhang - pack * WIDTH;
            WOOTZ_UNROLL for (int i = 0; i <= INPUTS; ++i) place.at.of[i] -= params->folded.digits[0].strides.of[i] / WIDTH * overhang;
            if (pack == 0) place.live &= WHOLE_PACK << overhang;
            if (left < WIDTH) place.live &= (1u << op::max<Index>(left, 0)) - 1;
        }
        return place;
    }

    WOOTZ_FN void fetch(Index first, A::Words (&a)[ITEMS], B::Words (&b)[ITEMS]) const {
        WOOTZ_UNROLL for (int item = 0; item < ITEMS; ++item) {
            Place at = place(first + item * LANES);
            a[item] = params->a.words(at), b[item] = params->b.words(at);
        }
    }

    // Whole packs have code of their own, with no masks.
    template <class Visit> static WOOTZ_FN void visit_pack(const Place& place, const A::Words& a, const B::Words& b, int item, Visit visit) {
        if (!RAGGED || place.live == WHOLE_PACK) visit(Member{{place.at}, unpacked<Number, A::T>(a), unpacked<Number, B::T>(b), item});
        else visit(Member{place, unpacked<Number, A::T>(a), unpacked<Number, B::T>(b), item});
    }

    template <class Visit> WOOTZ_FN void visit_items(Index first, const A::Words (&a)[ITEMS], const B::Words (&b)[ITEMS], Visit visit) const {
        WOOTZ_UNROLL for (int item = 0; item < ITEMS; ++item) {
            if (first + item * LANES < end) visit_pack(place(first + item * LANES), a[item], b[item], item, visit);
        }
    }

    // Each thread reads only what it staged itself, so no barrier is needed.
    template <class Of> static WOOTZ_FN typename Of::Words& staged(int item, int operand) {
        return (&shared_memory<typename Of::Words>())[(item * (1 + B::PRESENT) + operand) * THREADS + threadIdx.x];
    }

    template <class Of> static WOOTZ_FN void stage(const Of& operand, const Place& place, typename Of::Words& to) {
        if constexpr (Of::PACKED && sizeof(to) >= 4 && sizeof(to) <= 16) {
            if (place.live == WHOLE_PACK) return start_copy<sizeof(to)>(&to, operand.first + operand.offset(place), true);
        }
        to = operand.words(place);
    }
};

WOOTZ_FN Values exponential(const Values& values) {
    return each_of(values, [](auto x) {
#if WOOTZ_SM
        // For 16-bit data, the one rounding of the exponent is far too small to show.
        if constexpr (sizeof(A::T) == 2 && sizeof(x) == 4) {
            asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(x) : "f"(x * 1.442695041f));
            return x;
        }
#endif
        return op::exp(x);
    });
}

template <bool ALIKE> WOOTZ_FN Values inverse_deviation(const Values& variance, Number epsilon) {
    return each_of<ALIKE>(variance + epsilon, [](Number x) {
#if WOOTZ_SM
        if (sizeof(A::T) == 2) return Number(::rsqrtf(f32(x)));
#endif
        return 1 / op::sqrt(x);
    });
}

}  // namespace wootz
