// Where runs of keys start. The host names what compares them as WOOTZ_SAME.
#pragma once
#include "tiles.cuh"

namespace wootz {

struct NaturallyEqual {
    template <class Key> WOOTZ_FN bool operator()(Key a, Key b) const {
        auto x = as_seen(a), y = as_seen(b);
        return x == y || (x != x && y != y);
    }
};

// A tile of keys, with its two neighbours.
template <class Key> struct StagedKeys : Staged<Key> {
    Key before, after;

    template <class Operand> WOOTZ_FN void start_loading(const Operand& from, const Tile& tile) {
        Staged<Key>::start_loading(from, tile);
        if (threadIdx.x == 0 && tile.first > 0) before = from[tile.first - 1];
        if (threadIdx.x == THREADS - 1 && !tile.is_last()) after = from[tile.first + tile.count];
    }

    // Which of this thread's keys start a run.
    WOOTZ_FN Mask heads(const Tile& tile) const {
        Key previous = threadIdx.x == 0 ? before : this->items[Tile::mine() - 1];
        Mask heads = 0;
        this->for_each(tile, [&](int i, const Key& key) {
            if ((i == 0 && threadIdx.x == 0 && tile.first == 0) || !WOOTZ_SAME{}(previous, key)) heads |= Mask(1) << i;
            previous = key;
        });
        return heads;
    }

    // Which end one.
    WOOTZ_FN Mask tails(const Tile& tile, Mask heads) const {
        if (tile.owned() == 0) return 0;
        int next = Tile::mine() + tile.owned();
        bool ends = (next == tile.count && tile.is_last()) || !WOOTZ_SAME{}(this->items[next - 1], next == tile.count ? after : this->items[next]);
        return heads >> 1 | Mask(ends) << (tile.owned() - 1);
    }
};

}  // namespace wootz
