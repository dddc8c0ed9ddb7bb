// Radix selection by a block. `candidates(i, rank)` gives the i-th one's rank, or false if there is none.
#pragma once
#include "array/sort/span.cuh"
#include "masks.cuh"
#include "wootz/atomics.cuh"
#include "wootz/block_scan.cuh"

namespace wootz {

constexpr int RADIX = 256, UNROLL = 8;
using Bits = Rank<Key>;

// The chosen ranks are those whose bits from `shift` up are below `prefix`, and the first `ties` whose
// bits equal it.
struct Threshold {
    Bits prefix;
    int shift;
    bool is_final;
    Count ties;

    WOOTZ_FN Bits leading(Bits rank) const { return shift == 8 * sizeof(Bits) ? 0 : rank >> shift; }
};

WOOTZ_FN Threshold any_of(Count wanted) { return {0, 8 * sizeof(Bits), false, wanted}; }

// How many candidates are below a threshold, and how many are at it.
struct Tally { Count below, at; };

struct AddTallies {
    WOOTZ_FN Tally operator()(Tally a, Tally b) const { return {a.below + b.below, a.at + b.at}; }
};

// Candidates `first` to `end`, in batches that give each thread UNROLL neighbours. The last batch stays
// in registers, so that a few candidates are read only once however often they are gone through.
template <class Candidates> struct Batches {
    Candidates candidates;
    i64 first, end, held = -1;
    Bits ranks[UNROLL];
    u32 live;

    // Calls `work(number of this thread's first candidate)` with `ranks` and `live` filled in.
    template <class Work> WOOTZ_FN void each(Work work) {
        WOOTZ_NO_UNROLL for (i64 start = first; start < end; start += UNROLL * THREADS) {
            i64 mine = start + threadIdx.x * UNROLL;
            if (start != held) {
                held = start, live = 0;
                // With no branch, the loads are all under way at once.
                WOOTZ_UNROLL for (int i = 0; i < UNROLL; ++i) live |= u32(candidates(op::min(mine + i, end - 1), ranks[i]) & (mine + i < end)) << i;
            }
            work(mine);
        }
    }

    // A bit for each of this thread's candidates that is below the threshold, and for each at it.
    struct Sides { u32 below, at; };
    WOOTZ_FN Sides sides(Threshold threshold) const {
        u32 below = 0, at = 0;
        WOOTZ_UNROLL for (int i = 0; i < UNROLL; ++i) {
            below |= u32(threshold.leading(ranks[i]) < threshold.prefix) << i;
            at |= u32(threshold.leading(ranks[i]) == threshold.prefix) << i;
        }
        return {below & live, at & live};
    }
};

template <class Candidates> WOOTZ_FN Batches<Candidates> batches_of(Candidates candidates, i64 first, i64 end) { return {candidates, first, end}; }

struct Selector {
    Count counts[RADIX];
    Threshold narrowed;
    block::ScanStorage<Count, THREADS> scan;
    block::ScanStorage<Tally, THREADS> tallies[2];

    // Of the candidates at the threshold, how many have this thread's number as their next digit.
    template <class Candidates> WOOTZ_FN Count count_digit(Threshold threshold, Batches<Candidates>& batches) {
        if (threadIdx.x < RADIX) counts[threadIdx.x] = 0;
        __syncthreads();
        batches.each([&](i64) {
            u32 at = batches.sides(threshold).at;
            WOOTZ_UNROLL for (int i = 0; i < UNROLL; ++i) {
                if (has_bit(at, i)) atomic::add(&counts[batches.ranks[i] >> (threshold.shift - 8) & (RADIX - 1)], 1);
            }
        });
        __syncthreads();
        return threadIdx.x < RADIX ? counts[threadIdx.x] : 0;
    }

    // The threshold one digit further down. If there are too few candidates, it takes them all.
    WOOTZ_FN Threshold narrow(Threshold threshold, Count count) {
        block::Scanned<Count> before = block::exclusive_scan(scan, count, 0, op::Sum{});
        if (before.total <= threshold.ties) return __syncthreads(), Threshold{threshold.prefix, threshold.shift, true, threshold.ties};
        if (before.value < threshold.ties && threshold.ties <= before.value + count) {
            Count ties = threshold.ties - before.value;
            narrowed = {Bits(u64(threshold.prefix) << 8 | threadIdx.x), threshold.shift - 8, ties == count || threshold.shift == 8, ties};
        }
        __syncthreads();
        return narrowed;
    }

    // Calls `emit(place, i)` on each chosen candidate, whose places keep their order. `earlier` counts
    // the candidates before these. Returns how many are chosen, with the earlier ones.
    template <class Candidates, class Emit>
    WOOTZ_FN Count collect(Threshold threshold, Tally earlier, Batches<Candidates>& batches, Emit emit) {
        auto chosen = [&](Tally tally) { return tally.below + op::min(tally.at, threshold.ties); };
        int turn = 0;
        batches.each([&](i64 mine) {
            auto [below, at] = batches.sides(threshold);
            block::Scanned<Tally> scanned = block::exclusive_scan(tallies[turn], {Count(__popc(below)), Count(__popc(at))}, earlier, AddTallies{});
            WOOTZ_NO_UNROLL for (u32 left = below | at; left != 0; left &= left - 1) {
                int i = __ffs(left) - 1;
                bool is_below = below >> i & 1;
                if (is_below || scanned.value.at < threshold.ties) emit(chosen(scanned.value), mine + i);
                scanned.value.below += is_below, scanned.value.at += !is_below;
            }
            earlier = AddTallies{}(earlier, scanned.total);
            turn ^= 1;
        });
        __syncthreads();
        return chosen(earlier);
    }

    // All the steps, for candidates that no other block shares.
    template <class Candidates, class Emit> WOOTZ_FN Count select(Count wanted, i64 count, Candidates candidates, Emit emit) {
        Threshold threshold = any_of(wanted);
        threshold.is_final = count <= wanted;
        auto batches = batches_of(candidates, 0, count);
        while (!threshold.is_final) threshold = narrow(threshold, count_digit(threshold, batches));
        return collect(threshold, {}, batches, emit);
    }
};

}  // namespace wootz
