// A block's tile of a sequence, and its way to and from shared memory. Rows count as one sequence.
//
// A thread owns ITEMS neighbours, which it reaches GROUP at a time. An odd number of groups keeps
// the threads of a warp in different banks.
#pragma once
#include "masks.cuh"
#include "published.cuh"
#include "wootz/warp.cuh"

namespace wootz {

constexpr int TILE = THREADS * ITEMS, GROUPS = ITEMS / GROUP;

// How a tile learns of those before it. tiling.rs has the same list.
enum Link : i64 {
    ALONE,         // it need not
    LOOK_BACK,     // from blocks of this launch
    TOTALS,        // it only leaves its total for the next launch
    AFTER_TOTALS,  // from the last launch
};

template <class T> WOOTZ_FN T clamped(T value, T low, T high) { return value < low ? low : value > high ? high : value; }

struct Tile {
    u32 number;
    Index first;
    int count;

    // `params.tile_items` is at most TILE, and keeps each tile as well aligned as the first.
    static WOOTZ_FN Tile of(const Params& params, u32 number, i64 len) {
        i64 first = op::min(number * params.tile_items, len);
        return {number, Index(first), int(op::min(len - first, params.tile_items))};
    }

    WOOTZ_FN bool is_last() const { return number == gridDim.x - 1; }
    // The tile's position of this thread's first item, and how many it has.
    static WOOTZ_FN int mine() { return threadIdx.x * ITEMS; }
    WOOTZ_FN int owned() const { return clamped(count - mine(), 0, ITEMS); }
};

WOOTZ_FN Tile take_tile(const Params& params) { return Tile::of(params, params.link == LOOK_BACK ? take_ticket(params.ticket) : blockIdx.x, params.len); }

// A `Mask` has a bit for each of a thread's items.
WOOTZ_FN int count_bits(u32 mask) { return __popc(mask); }
WOOTZ_FN int count_bits(u64 mask) { return __popcll(mask); }
WOOTZ_FN Mask lowest_bits(int count) { return (Mask(1) << count) - 1; }

// Shares the numbers below `count`, which is at most LIMIT, among the block.
template <int LIMIT, class Work> WOOTZ_FN void share(int count, Work work) {
    if (count == LIMIT) {
        WOOTZ_UNROLL for (int round = 0; round < divided_up<LIMIT, THREADS>; ++round) {
            int i = round * THREADS + threadIdx.x;
            if ((round + 1) * THREADS <= LIMIT || i < LIMIT) work(i);
        }
    } else {
        _Pragma("unroll 4") for (int i = threadIdx.x; i < count; i += THREADS) work(i);
    }
}

// Item `i`, counting through the rows.
template <class T, bool PACKED, int ALIGNMENT, int MODES> WOOTZ_FN T& item(const Rows<T, PACKED, ALIGNMENT, MODES>& rows, Index i) {
    if constexpr (MODES == 0) return rows[i];
    Index row = i / Index(rows.len);
    return rows.row(row)[i - row * Index(rows.len)];
}

// The items of a tile, in shared memory.
template <class T> struct alignas(128) Staged {
    static constexpr int SIZE = sizeof(T), PACKS = TILE * SIZE / 16;
    static constexpr bool MOVES_AS_WORDS = (SIZE * GROUP & SIZE * GROUP - 1) == 0;
    using Group = Item<T, GROUP>;
    T items[TILE];

    // The items are there after `await_tiles`.
    template <class Operand> WOOTZ_FN void start_loading(const Operand& from, const Tile& tile) {
        int done = 0;
        if constexpr (Operand::PACKED && Operand::ALIGNMENT >= 16) {
            done = in_packs(tile);
            share<PACKS>(done * SIZE / 16, [&](int i) { start_copy<16>(pack(i), pack_in(from, tile, i), true); });
        } else if constexpr (alignof(T) == SIZE && (SIZE == 4 || SIZE == 8)) {
            return share<TILE>(tile.count, [&](int i) { start_copy<SIZE>(&items[i], &item(from, tile.first + i), true); });
        } else {
            return share<TILE>(tile.count, [&](int i) { items[i] = item(from, tile.first + i); });
        }
        if (int i = done + threadIdx.x; i < tile.count) items[i] = item(from, tile.first + i);
    }

    template <class Operand> WOOTZ_FN void store(const Operand& to, const Tile& tile) {
        if constexpr (Operand::PACKED && Operand::ALIGNMENT >= 16) {
            share<PACKS>(in_packs(tile) * SIZE / 16, [&](int i) { store_pack(pack_in(to, tile, i), load_pack<4>(pack(i))); });
            if (int i = in_packs(tile) + threadIdx.x; i < tile.count) item(to, tile.first + i) = items[i];
        } else {
            share<TILE>(tile.count, [&](int i) { item(to, tile.first + i) = items[i]; });
        }
    }

    // One of this thread's groups.
    WOOTZ_FN Group group(int number) const {
        const T* first = &items[Tile::mine() + number * GROUP];
        if constexpr (MOVES_AS_WORDS) return bit_cast<Group>(load_words<GROUP>(first));
        else return *reinterpret_cast<const Group*>(first);
    }

    WOOTZ_FN void set_group(int number, const Group& group) {
        T* first = &items[Tile::mine() + number * GROUP];
        if constexpr (MOVES_AS_WORDS) {
            using Words = typename WordsOf<SIZE * GROUP>::Type;
            *reinterpret_cast<Words*>(first) = bit_cast<Words>(group);
        } else {
            *reinterpret_cast<Group*>(first) = group;
        }
    }

    // Calls `visit(i, item)` on this thread's items in order.
    template <class Visit> WOOTZ_FN void for_each(const Tile& tile, Visit visit) const {
        if (tile.owned() == ITEMS) {
            WOOTZ_UNROLL for (int number = 0; number < GROUPS; ++number) {
                Group mine = group(number);
                WOOTZ_UNROLL for (int i = 0; i < GROUP; ++i) visit(number * GROUP + i, mine[i]);
            }
        } else {
            WOOTZ_NO_UNROLL for (int i = 0; i < tile.owned(); ++i) visit(i, items[Tile::mine() + i]);
        }
    }

private:
    // The items that move as packs. They end where a pack does, or two threads would write the next.
    static WOOTZ_FN int in_packs(const Tile& tile) {
        constexpr int STEP = SIZE % 16 == 0 ? 1 : 16 / (SIZE & -SIZE);
        return tile.count & -STEP;
    }

    WOOTZ_FN u32* pack(int i) { return reinterpret_cast<u32*>(items) + 4 * i; }

    // The host promises rows no alignment unless they are whole packs of whole items.
    template <bool PACKED, int ALIGNMENT, int MODES> static WOOTZ_FN u32* pack_in(const Rows<T, PACKED, ALIGNMENT, MODES>& rows, const Tile& tile, int i) {
        if constexpr (MODES == 0) return reinterpret_cast<u32*>(&rows[tile.first]) + 4 * i;
        else return reinterpret_cast<u32*>(&item(rows, tile.first + i * (16 / SIZE)));
    }
};

WOOTZ_FN void await_tiles() {
    commit_copies();
    await_copies<0>();
    __syncthreads();
}

// Asks for a later tile to be brought into L2, so that its block waits less, and holds up fewer others.
template <class T, bool PACKED, int ALIGNMENT, int MODES> WOOTZ_FN void prefetch(const Params& params, const Rows<T, PACKED, ALIGNMENT, MODES>& rows, const Tile& tile) {
#if WOOTZ_SM >= 90
    if constexpr (PACKED && ALIGNMENT >= 16 && MODES == 0) {
        i64 first = tile.first + params.ahead;
        if (threadIdx.x == 0 && params.ahead > 0 && first + TILE <= rows.len) {
            asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(__cvta_generic_to_global(&rows[first])), "n"(int(TILE * sizeof(T))));
        }
    }
#endif
}

}  // namespace wootz
