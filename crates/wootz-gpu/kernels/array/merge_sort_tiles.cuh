// Sorts each tile: part of a row, several short rows, or parts of segments.
#include "merge_sort.cuh"
#include "wootz/block_scan.cuh"
#include "order.cuh"
#include "wootz/tile_merge_sort.cuh"

namespace wootz {

// Where a tile holds several sequences, keys are ordered by a label first, which rises from one to the next.
#if HAS_SEGMENTS || SHORT_ROWS
struct Entry { Key key; u16 label; };
WOOTZ_FN Entry entry(const Key& key, int label) { return {key, u16(label)}; }
WOOTZ_FN bool goes_first(const Entry& a, const Entry& b) { return a.label < b.label || (a.label == b.label && Less{}(a.key, b.key)); }
#else
struct Entry { Key key; };
WOOTZ_FN Entry entry(const Key& key, int) { return {key}; }
WOOTZ_FN bool goes_first(const Entry& a, const Entry& b) { return Less{}(a.key, b.key); }
#endif

struct Tile {
    i64 first_row = 0, first = 0, len;
    int count;

    WOOTZ_FN explicit Tile(const Params& params) : len(params.source.len) {
        if constexpr (SHORT_ROWS) {
            int rows = TILE / int(len);
            first_row = i64(blockIdx.x) * rows, count = op::min<i64>(rows, params.rows - first_row) * len;
        } else {
            first_row = blockIdx.x / u32(params.tiles), first = i64(blockIdx.x % u32(params.tiles)) * TILE;
            count = op::min<i64>(TILE, len - first);
        }
    }

    WOOTZ_FN int label(u32 at) const { return SHORT_ROWS ? at / u32(len) : 0; }
    WOOTZ_FN i64 row(int at) const { return first_row + label(at); }
    WOOTZ_FN i64 index(u32 at) const { return SHORT_ROWS ? at % u32(len) : first + at; }

    template <class Work> WOOTZ_FN void each(Work work) const {
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) {
            if (int at = i * THREADS + threadIdx.x; at < count) work(i, at);
        }
    }
};

#if HAS_SEGMENTS
// Labels are odd in segments and even in gaps.
struct Labels {
    block::ScanStorage<u32, THREADS> scan;
    u16 labels[TILE];

    WOOTZ_FN void find(const Params& params, const Tile& tile) {
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) labels[i * THREADS + threadIdx.x] = 0;
        Span mine = {tile.first, tile.first + tile.count};
        i64 end = op::min(boundary(params, blockIdx.x + 1).next + 1, params.begins.len);
        // Ends come first, since a segment may begin where another ends.
        for (int begins = 0; begins < 2; ++begins) {
            __syncthreads();
            for (i64 index = boundary(params, blockIdx.x).next + threadIdx.x; index < end; index += THREADS) {
                Span span = segment(params, index);
                int from = mine.clamp(span.begin) - tile.first, to = mine.clamp(span.end) - tile.first, at = begins ? from : to;
                if (from < to && at < TILE) labels[at] = 2 * at + begins;
            }
        }
        __syncthreads();
        u32 marks[ITEMS];
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) marks[i] = labels[threadIdx.x * ITEMS + i];
        block::inclusive_scan(scan, marks, op::Greatest{});
        WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) labels[threadIdx.x * ITEMS + i] = marks[i];
        __syncthreads();
    }
};
#endif

union Shared {
    tile::ExchangeStorage<Entry, THREADS, ITEMS> entries;
    tile::ExchangeStorage<u16, THREADS, ITEMS> sources;
    tile::MergeSortStorage<Entry, THREADS, ITEMS> keys;
    tile::MergeSortStorage<Entry, THREADS, ITEMS, u16> pairs;
};

WOOTZ_ARRAY_KERNEL(wootz_merge_sort_tiles, ANY_BLOCKS) {
    auto& shared = static_shared<Shared>();
    Tile tile(params);
#if HAS_SEGMENTS
    auto& labels = static_shared<Labels>();
    labels.find(params, tile);
    auto label = [&](int at) { return labels.labels[at]; };
    Span coming = boundary(params, blockIdx.x).across, leaving = boundary(params, blockIdx.x + 1).across;
    int spare_below = coming.passes() % 2 ? op::min<i64>(coming.end - tile.first, TILE) : 0;
    int spare_from = leaving.passes() % 2 ? op::max<i64>(leaving.begin - tile.first, 0) : TILE;
    auto is_spare = [&](int at) { return at < spare_below || at >= spare_from; };
#else
    auto label = [&](int at) { return tile.label(at); };
    auto is_spare = [&](int) { return Span{0, tile.len}.passes() % 2 == 1; };
#endif
    auto each_result = [&](auto work) {
        tile.each([&](int i, int at) {
            if (!HAS_SEGMENTS || label(at) % 2 == 1) work(i, at);
        });
    };

    Entry entries[ITEMS];
    tile.each([&](int i, int at) { entries[i] = entry(params.source.row(tile.row(at))[tile.index(at)], label(at)); });
    tile::to_blocked(shared.entries, entries);
    __syncthreads();
    auto less = [](const Entry& a, const Entry& b) { return goes_first(a, b); };
#if HAS_VALUES
    u16 sources[ITEMS];
    WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) sources[i] = threadIdx.x * ITEMS + i;
    tile::merge_sort_pairs(shared.pairs, entries, sources, less, tile.count);
    __syncthreads();
    tile::to_striped(shared.sources, sources);
    WOOTZ_NO_UNROLL for (int word = 0; word < VALUE_WORDS; ++word) {
        Word words[ITEMS];
#if GIVES_INDICES
        each_result([&](int i, int) { words[i] = tile.index(sources[i]); });
#else
        each_result([&](int i, int at) { words[i] = reinterpret_cast<Word*>(&params.source_values.row(tile.row(at))[tile.index(sources[i])])[word]; });
        // The values may be in place.
        __syncthreads();
#endif
        each_result([&](int i, int at) { reinterpret_cast<Word*>(&side(params.values, params.spare_values, is_spare(at), tile.row(at))[tile.index(at)])[word] = words[i]; });
    }
#else
    tile::merge_sort(shared.keys, entries, less, tile.count);
#endif
#if HAS_KEYS
    __syncthreads();
    tile::to_striped(shared.entries, entries);
    each_result([&](int i, int at) { side(params.keys, params.spare_keys, is_spare(at), tile.row(at))[tile.index(at)] = entries[i].key; });
#endif
}

}  // namespace wootz
