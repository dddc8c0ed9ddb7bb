// One pass of the radix sort, which reads and writes each item once.
//
// A block ranks a tile by the pass's digit, sorts it in shared memory, and writes each digit's run to
// its place. The tiles of a long span go to many blocks, which look back for those places. A span too
// short to pay for that stays with one block, which counts its digits first.
#include "look_back.cuh"
#include "tiles.cuh"
#include "wootz/block_radix_rank.cuh"

namespace wootz {

constexpr int BITS = 8, RADIX = 1 << BITS, TILE = THREADS * ITEMS;
// A short tile skips its last rounds, this many at a time.
constexpr int GROUP = ITEMS % 4 == 0 ? 4 : 2;

struct Job : Tile {
    u32 ticket;
    // The tile's items; none for an entry that was left empty.
    int count;
    bool looks_back, is_last;

    WOOTZ_FN i64 start() const { return i64(number) * TILE; }
    // Warps share a short tile evenly. Zeros pad it at the end.
    WOOTZ_FN int rounds() const { return (count + GROUP * THREADS - 1) / (GROUP * THREADS) * GROUP; }
    WOOTZ_FN int first_position() const { return warp::index() * rounds() * WARP_SIZE + warp::lane(); }
};

struct Shared {
    block::RankStorage<THREADS, BITS> ranks;
    block::ScanStorage<Count, THREADS> scan;
    // From a place in the sorted tile to one in the span, for each digit.
    Count offsets[RADIX];
    // For a span that this block has whole: each digit's count, and later its next place.
    Count totals[RADIX];
    Job jobs[2];
    u32 padding_place;
    Key keys[TILE];
    Payload payloads[HAS_PAYLOAD ? TILE : 1];
};

template <class P> struct Pass {
    const P& params;
    Shared& shared;
    Key keys[ITEMS];
    Payload payloads[CARRIES_VALUES ? ITEMS : 1];

    // A payload that is a position. A template, so that it is not compiled where payloads are no numbers.
    template <class T = Payload> WOOTZ_FN T& position_at(u32 place) const { return shared.payloads[place]; }

    WOOTZ_FN u32 digit_of(Key key) const { return (u32(rank_of(key) >> int(params.shift)) ^ u32(params.digit_flip)) & u32(params.digit_mask); }

    // Keys that wait in the output's indices are packed at the start of their span's.
    template <class Array> static WOOTZ_FN auto keys_of(const Array& array, Span span, i64 spread) {
        return Span{span.index, span.begin * spread}.of(array);
    }

    WOOTZ_FN Job take_job(Job job) const {
        if (!job.looks_back && job.start() + TILE < job.span.len) {
            ++job.number;
        } else {
            u32 ticket = atomic::add(params.ticket, 1), tiles = tile_count(params);
            job = {{}, ticket, 0, ticket < tiles, false};
            if (job.looks_back) {
                static_cast<Tile&>(job) = tile_at(params, ticket);
            } else if constexpr (SEGMENTED) {
                job.is_last = ticket - tiles >= listed(params, WHOLE_LIST);
                if (!job.is_last) job.span = listed_span(params, WHOLE_LIST, ticket - tiles);
            } else {
                job.is_last = tiles > 0 || ticket >= params.spans;
                if (!job.is_last) job.span = span_at(params, ticket);
            }
        }
        job.count = clamped(job.span.len - job.start(), 0, TILE);
        return job;
    }

    template <bool FULL> WOOTZ_FN void load(const Job& job) {
        int first = job.first_position(), live = op::min(job.count - first, job.rounds() * WARP_SIZE);
        auto from = keys_of(params.keys, job.span, params.spread).from(job.start() + first);
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) keys[i] = FULL || i * WARP_SIZE < live ? from[i * WARP_SIZE] : Key{};
        if constexpr (CARRIES_VALUES) {
            auto values = job.span.of(params.values).from(job.start() + first);
            WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) payloads[i] = FULL || i * WARP_SIZE < live ? values[i * WARP_SIZE] : Payload{};
        }
    }

    template <class Work> static WOOTZ_FN void each_round(int rounds, Work work) {
        WOOTZ_UNROLL for (int group = 0; group < ITEMS; group += GROUP) {
            if (group >= rounds) break;
            WOOTZ_UNROLL for (int i = group; i < group + GROUP; ++i) work(i);
        }
    }

    // Of the keys after the first tile.
    WOOTZ_FN void count_rest(const Job& job) const {
        if (threadIdx.x < RADIX) shared.totals[threadIdx.x] = 0;
        __syncthreads();
        auto from = keys_of(params.keys, job.span, params.spread);
        WOOTZ_NO_UNROLL for (int first = TILE + threadIdx.x, len = job.span.len; first < len; first += 8 * THREADS) {
            Key rest[8];
            WOOTZ_UNROLL for (int i = 0; i < 8; ++i) rest[i] = first + i * THREADS < len ? from[first + i * THREADS] : Key{};
            WOOTZ_UNROLL for (int i = 0; i < 8; ++i) {
                if (first + i * THREADS < len) atomic::add(&shared.totals[digit_of(rest[i])], 1);
            }
        }
    }

    // Sorts the tile into shared memory, and finds its offsets.
    WOOTZ_FN void rank(const Job& job, Job& next) {
        namespace steps = block::detail;
        int rounds = job.rounds(), digit = threadIdx.x;
        bool has_digit = digit < RADIX;
        steps::clear_digits(shared.ranks);
        each_round(rounds, [&](int i) { steps::count_digit(shared.ranks, digit_of(keys[i])); });
        if (!job.looks_back && job.number == 0) count_rest(job);
        u32 padded_count = steps::total_digit(shared.ranks);
        bool has_padding = digit == digit_of(Key{});
        u32 count = padded_count - (has_padding ? rounds * THREADS - job.count : 0);
        auto states = [&] { return DigitStates<RADIX>(params.states + u64(job.ticket) * RADIX + digit, params.pass); };
        if (job.number == 0) {
            Count total = !has_digit ? 0 : job.looks_back ? params.histograms[job.histogram * params.histogram_step + digit] : shared.totals[digit] + count;
            Count start = block::exclusive_scan(shared.scan, total, 0, op::Sum{}).value;
            if (has_digit) shared.totals[digit] = start;
            if (has_digit && job.looks_back) states().publish(DigitStates<RADIX>::RUNNING, start + count);
        } else if (has_digit && job.looks_back) {
            states().publish(DigitStates<RADIX>::OWN, count);
        }
        u32 first = steps::settle_digits(shared.ranks, padded_count);
        if (has_padding) shared.padding_place = first + count;

        each_round(rounds, [&](int i) {
            u32 place = steps::place_digit(shared.ranks, digit_of(keys[i]));
            shared.keys[place] = keys[i];
            if constexpr (CARRIES_VALUES) shared.payloads[place] = payloads[i];
            else if constexpr (HAS_PAYLOAD) position_at(place) = job.first_position() + i * WARP_SIZE;
        });

        // Taken late, since the tiles after it wait until it is counted.
        if (threadIdx.x == THREADS - 1) next = take_job(job);
        if (has_digit) {
            Count before = shared.totals[digit];
            if (job.looks_back && job.number > 0) {
                before = states().look_back(job.number);
                states().publish(DigitStates<RADIX>::RUNNING, before + count);
            }
            shared.totals[digit] = before + count;
            shared.offsets[digit] = before - first;
        }
    }

    template <bool FULL> WOOTZ_FN void store(const Job& job) const {
        Span span = job.span;
        i64 start = job.start();
        u32 padding = job.rounds() * THREADS - job.count, padding_place = shared.padding_place;
        each_round(FULL ? ITEMS : job.rounds(), [&](int i) {
            u32 place = i * THREADS + threadIdx.x;
            Key key = shared.keys[place];
            Count to = shared.offsets[digit_of(key)] + place;
            // Where segments overlap, keys change after they have been counted.
            if ((!FULL && place - padding_place < padding) || (SEGMENTED && to >= Count(span.len))) return;
            if constexpr (WRITES_KEYS) keys_of(params.sorted_keys, span, params.sorted_spread)[to] = key;
            if constexpr (HAS_PAYLOAD) {
                auto& sorted = span.of(params.sorted_values)[to];
                if constexpr (CARRIES_VALUES) sorted = shared.payloads[place];
                else if constexpr (GATHERS_VALUES) sorted = span.of(params.values)[start + position_at(place)];
                else sorted = span.begin + start + position_at(place);
            }
        });
    }

    WOOTZ_FN void run() {
        if (threadIdx.x == 0) shared.jobs[0] = take_job({}), shared.jobs[1] = {};
        WOOTZ_NO_UNROLL for (int turn = 0;; turn ^= 1) {
            __syncthreads();
            const Job& job = shared.jobs[turn];
            // These loads are under way while the tile before goes out.
            if (job.count == TILE) load<true>(job);
            else load<false>(job);
            Job& previous = shared.jobs[turn ^ 1];
            if (previous.count == TILE) store<true>(previous);
            else store<false>(previous);
            if (job.is_last) return;
            rank(job, previous);
        }
    }
};

WOOTZ_ARRAY_KERNEL(wootz_sort_pass, BLOCKS) {
    static_assert(sizeof(Shared) <= SHARED_BYTES, "the launch gives enough shared memory");
    Pass<Params>{params, shared_memory<Shared>()}.run();
}

}  // namespace wootz
