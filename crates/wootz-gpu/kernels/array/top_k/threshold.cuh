// Radix selection by a block. `candidates(i, rank)` gives the i-th one's rank, or false if there is none.
#pragma once
#include "array/sort/span.cuh"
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

struct Selector {
    Count counts[RADIX];
    Threshold narrowed;
    block::ScanStorage<Count, THREADS> scan;
    block::ScanStorage<Tally, THREADS> tallies[2];

    // Has no branch, so that a thread's loads are all under way at once.
    template <class Candidates> static WOOTZ_FN bool fetch(i64 i, i64 end, Candidates candidates, Bits& rank) {
        return candidates(op::min(i, end - 1), rank) & (i < end);
    }

    template <class Candidates, class Work> static WOOTZ_FN void visit(i64 first, i64 end, Candidates candidates, Work work) {
        WOOTZ_NO_UNROLL for (first += threadIdx.x; first < end; first += UNROLL * THREADS) {
            Bits ranks[UNROLL];
            bool live[UNROLL];
            WOOTZ_UNROLL for (int i = 0; i < UNROLL; ++i) live[i] = fetch(first + i * THREADS, end, candidates, ranks[i]);
            WOOTZ_UNROLL for (int i = 0; i < UNROLL; ++i) {
                if (live[i]) work(ranks[i]);
            }
        }
    }

    // Of the candidates at the threshold, how many have this thread's number as their next digit.
    template <class Candidates> WOOTZ_FN Count count_digit(Threshold threshold, i64 first, i64 end, Candidates candidates) {
        if (threadIdx.x < RADIX) counts[threadIdx.x] = 0;
        __syncthreads();
        visit(first, end, candidates, [&](Bits rank) {
            if (threshold.leading(rank) == threshold.prefix) atomic::add(&counts[rank >> (threshold.shift - 8) & (RADIX - 1)], 1);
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
    // the candidates before `first`. Returns how many are chosen up to `end`.
    template <class Candidates, class Emit>
    WOOTZ_FN Count collect(Threshold threshold, Tally earlier, i64 first, i64 end, Candidates candidates, Emit emit) {
        auto chosen = [&](Tally tally) { return tally.below + op::min(tally.at, threshold.ties); };
        WOOTZ_NO_UNROLL for (int turn = 0; first < end; first += UNROLL * THREADS, turn ^= 1) {
            i64 mine = first + threadIdx.x * UNROLL;
            u32 below = 0, at = 0;
            WOOTZ_UNROLL for (int i = 0; i < UNROLL; ++i) {
                Bits rank = 0;
                bool live = fetch(mine + i, end, candidates, rank);
                below |= u32(live & (threshold.leading(rank) < threshold.prefix)) << i;
                at |= u32(live & (threshold.leading(rank) == threshold.prefix)) << i;
            }
            block::Scanned<Tally> scanned = block::exclusive_scan(tallies[turn], {Count(__popc(below)), Count(__popc(at))}, earlier, AddTallies{});
            WOOTZ_NO_UNROLL for (u32 left = below | at; left != 0; left &= left - 1) {
                int i = __ffs(left) - 1;
                bool is_below = below >> i & 1;
                if (is_below || scanned.value.at < threshold.ties) emit(chosen(scanned.value), mine + i);
                scanned.value.below += is_below, scanned.value.at += !is_below;
            }
            earlier = AddTallies{}(earlier, scanned.total);
        }
        __syncthreads();
        return chosen(earlier);
    }

    // All the steps, for candidates that no other block shares.
    template <class Candidates, class Emit> WOOTZ_FN Count select(Count wanted, i64 count, Candidates candidates, Emit emit) {
        Threshold threshold = any_of(wanted);
        threshold.is_final = count <= wanted;
        while (!threshold.is_final) threshold = narrow(threshold, count_digit(threshold, 0, count, candidates));
        return collect(threshold, {}, 0, count, candidates, emit);
    }
};

}  // namespace wootz
