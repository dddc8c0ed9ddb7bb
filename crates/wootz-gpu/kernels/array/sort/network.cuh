// Sorts short spans, as many at a time as fill a block's slots when each is padded to a power of two.
// A network is not stable, so a key carries its position wherever ties could be told apart.
#include "bitonic.cuh"
#include "tiles.cuh"

namespace wootz {

constexpr int SLOTS = THREADS * ITEMS;

// A rank, and under it a position.
template <int KEY_BYTES> struct Placed {
    using Word = typename detail::UnsignedOf<KEY_BYTES <= 2 ? 4 : 8>::Type;
    using Entry = Word;
    static WOOTZ_FN Entry make(Word rank, u32 position) { return rank << 4 * sizeof(Word) | position; }
    static WOOTZ_FN u32 position(Entry entry) { return sizeof(Word) == 4 ? u16(entry) : u32(entry); }
};

template <> struct Placed<8> {
    struct Entry {
        u32 position, low, high;
        WOOTZ_FN u64 under() const { return u64(low) << 32 | position; }
        WOOTZ_FN bool operator<(const Entry& other) const { return (high < other.high) | ((high == other.high) & (under() < other.under())); }
    };
    static WOOTZ_FN Entry make(u64 rank, u32 position) { return {position, u32(rank), u32(rank >> 32)}; }
    static WOOTZ_FN u32 position(Entry entry) { return entry.position; }
};

// Keeps a warp's accesses in different banks, whether they run along a thread, a span or the spans.
WOOTZ_FN u32 padded(u32 slot) { return slot + slot / 32 + slot / 1024; }

// Where a span starts in some operand, and how many of its items move.
struct alignas(16) Stretch { u8* first; u32 len; };

struct Shared {
    Stretch stretches[THREADS];
    int has_hidden_ties;
    alignas(16) u8 slots[(SLOTS + SLOTS / 32 + SLOTS / 1024) * SLOT_BYTES];
};

// A block's spans. Each thread has ITEMS neighbouring slots of one of them.
struct Batch {
    Shared& shared;
    int log_size;
    Span span;

    WOOTZ_FN int first_position() const { return threadIdx.x * ITEMS & ((1 << log_size) - 1); }
    template <class Word> WOOTZ_FN Word& slot(u32 index) const { return reinterpret_cast<Word*>(shared.slots)[padded(index)]; }
    template <class Word> WOOTZ_FN Word& own(int i) const { return (&slot<Word>(threadIdx.x * ITEMS))[i]; }

    // Calls `move(i, slot, live, word)` on this thread's share of the slots, with neighbouring threads
    // at neighbouring addresses: along a span, or ACROSS them.
    template <class Word, class Array, class Move> WOOTZ_FN void visit(const Array& array, int word, int len, Move move) const {
        if (first_position() == 0) {
            shared.stretches[threadIdx.x * ITEMS >> log_size] = {reinterpret_cast<u8*>(span.of(array).first) + word * sizeof(Word), u32(len)};
        }
        __syncthreads();
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
            u32 turn = i * THREADS + threadIdx.x, log_spans = LOG_SLOTS - log_size;
            u32 which = ACROSS ? turn & ((1 << log_spans) - 1) : turn >> log_size;
            u32 position = ACROSS ? turn >> log_spans : turn & ((1 << log_size) - 1);
            Stretch stretch = bit_cast<Stretch>(load_words<1>(&shared.stretches[which]));
            u8* item = stretch.first + position * (Array::PACKED ? i64(sizeof(typename Array::T)) : array.step);
#if WOOTZ_SM
            __builtin_assume(__isGlobal(item));
#endif
            Word* staged = ACROSS ? &slot<Word>(which << log_size | position) : &slot<Word>(threadIdx.x) + padded(i * THREADS);
            move(i, staged, position < stretch.len, reinterpret_cast<Word*>(item));
        }
    }

    // Fills the slots with one word of each item.
    template <class Word, class Array> WOOTZ_FN void load(const Array& array, int word) const {
        Word words[ITEMS];
        Word* slots[ITEMS];
        visit<Word>(array, word, span.len, [&](int i, Word* staged, bool live, Word* from) { slots[i] = staged, words[i] = live ? *from : Word{}; });
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) *slots[i] = words[i];
        __syncthreads();
    }

    // Writes what `sorted(i)` gives for this thread's slots, as far as the output is long.
    template <class Word, class Array, class Sorted> WOOTZ_FN void store(const Array& array, int word, Sorted sorted) const {
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) own<Word>(i) = sorted(i);
        visit<Word>(array, word, clamped(array.len, 0, span.len), [&](int, Word* staged, bool live, Word* to) {
            Word sorted = *staged;
            if (live) *to = sorted;
        });
        __syncthreads();
    }

    // A word at a time, so that items of any size fit, and in place.
    template <class Word, class From, class To> WOOTZ_FN void permute(const From& from, const To& to, const int (&positions)[ITEMS]) const {
        WOOTZ_NO_UNROLL for (int word = 0; word < int(sizeof(typename From::T) / sizeof(Word)); ++word) {
            load<Word>(from, word);
            Word words[ITEMS];
            WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) words[i] = slot<Word>(threadIdx.x * ITEMS - first_position() + positions[i]);
            __syncthreads();
            store<Word>(to, word, [&](int i) { return words[i]; });
        }
    }

    template <class Entry> WOOTZ_FN void sort(Entry (&entries)[ITEMS]) const {
        static_assert(sizeof(Entry) <= SLOT_BYTES, "warps exchange entries through the slots");
        sort_network(entries, (1 << log_size) / ITEMS, reinterpret_cast<Entry*>(shared.slots));
    }
};

template <class P> WOOTZ_FN void sort_batch(const P& params, const Batch& batch) {
    using Bits = Rank<Key>;
    using Wide = typename detail::UnsignedOf<sizeof(Key) == 8 ? 8 : 4>::Type;
    constexpr bool MAY_HIDE_TIES = BARE && detail::is_float_key<Key>;
    if (MAY_HIDE_TIES && threadIdx.x == 0) batch.shared.has_hidden_ties = false;
    batch.load<Key>(params.keys, 0);
    Wide ranks[ITEMS];
    int live = int(batch.span.len) - batch.first_position();
    bool hides_tie = false;
    WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
        Key key = batch.own<Key>(i);
        ranks[i] = i < live ? Bits(ordered(params, key) & (BARE ? ~Bits(0) : Bits(params.mask))) : Bits(~Bits(0));
        if constexpr (MAY_HIDE_TIES) hides_tie |= bit_cast<Bits>(key_of<Key>(rank_of(key))) != bit_cast<Bits>(key);
    }
    if (hides_tie) batch.shared.has_hidden_ties = true;
    __syncthreads();

    if constexpr (BARE) {
        if (!MAY_HIDE_TIES || !batch.shared.has_hidden_ties) {
            batch.sort(ranks);
            return batch.store<Key>(params.sorted_keys, 0, [&](int i) { return key_of<Key>(Bits(ranks[i] ^ Bits(params.flip))); });
        }
    }
    if constexpr (!BARE || MAY_HIDE_TIES) {
        using Placing = Placed<sizeof(params.keys[0])>;
        typename Placing::Entry entries[ITEMS];
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) entries[i] = Placing::make(ranks[i], batch.first_position() + i);
        batch.sort(entries);
        int positions[ITEMS];
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) positions[i] = Placing::position(entries[i]);
        if constexpr (WRITES_KEYS) batch.permute<Key>(params.keys, params.sorted_keys, positions);
        if constexpr (CARRIES_VALUES) batch.permute<ValueWord>(params.values, params.sorted_values, positions);
        if constexpr (WRITES_INDICES) batch.store<i64>(params.sorted_values, 0, [&](int i) { return batch.span.begin + positions[i]; });
    }
}

template <class P> WOOTZ_FN void sort_batches(const P& params) {
    Shared& shared = shared_memory<Shared>();
    i64 batch = blockIdx.x;
    WOOTZ_NO_UNROLL for (int list = SEGMENTED ? WHOLE_LIST - 1 : 0; list >= 0; --list) {
        int log_size = params.log_smallest + list, log_spans = LOG_SLOTS - log_size;
        i64 count = params.spans;
        if constexpr (SEGMENTED) count = listed(params, list);
        i64 batches = (count + (1 << log_spans) - 1) >> log_spans;
        WOOTZ_NO_UNROLL for (; batch < batches; batch += gridDim.x) {
            i64 place = (batch << log_spans) + (threadIdx.x * ITEMS >> log_size);
            Span span = {};
            if (place < count) {
                if constexpr (SEGMENTED) span = listed_span(params, list, place);
                else span = span_at(params, place);
            }
            sort_batch(params, Batch{shared, log_size, span});
        }
        batch -= batches;
    }
}

WOOTZ_ARRAY_KERNEL(wootz_sort_network, BLOCKS) {
    static_assert(sizeof(Shared) <= SHARED_BYTES, "the launch gives enough shared memory");
    sort_batches(params);
}

}  // namespace wootz
