// The two products of attention in plain multiply-adds, for any device, type, layout and head size.
//
// A block has TILE lines of its own (queries or keys) and meets TILE of the other side's at a time.
// A thread has 4 x 4 of their scores. Features pass through shared memory in pieces, and a block
// sums SPAN features of its results, so a wider head takes several blocks.
#pragma once
#include "scores.cuh"

namespace wootz {

constexpr int TILE = 64, ACROSS = TILE / 4, DEPTH = 128 / sizeof(Number), SPAN_QUADS = SPAN / TILE;
static_assert(THREADS == ACROSS * ACROSS, "the threads cover the scores");

using Quad = Pack<Number, 4>;
using Square = Item<Quad, 4>;
using Results = Item<Item<Quad, SPAN_QUADS>, 4>;

// The extra quads keep neighbouring threads in different banks.
struct Shared {
    Quad weights[TILE][ACROSS + 1];
    union {
        Quad factors[2][TILE][DEPTH / 4 + 1];
        Quad summands[DEPTH][SPAN / 4];
    };
};
static_assert(sizeof(Shared) <= SHARED_BYTES, "the host left room for the tile");

WOOTZ_FN int first_row() { return threadIdx.x / ACROSS * 4; }
WOOTZ_FN int first_column() { return threadIdx.x % ACROSS * 4; }

// The lines of one head from some line on.
template <class Of> struct Lines {
    const Of& view;
    Element* first;
    Index count, width;

    WOOTZ_FN Lines(const Of& view, Index batch, Index head, Index line, Index lines, Index width) : view(view), first(view.line(batch, head, line)), count(lines - line), width(width) {}

    WOOTZ_FN Quad read(int line, Index feature) const {
        return convert_pack<Number>(view.template read<4>(first + line * view.strides[2], feature, line < count ? width : 0));
    }

    // Writes row `i` of a thread's results, in the block's span from `feature` on.
    WOOTZ_FN void write(const Results& results, int i, Index feature, Number factor) const {
        int line = first_row() + i;
        WOOTZ_UNROLL for (int part = 0; part < SPAN_QUADS; ++part) {
            Quad quad = results[i][part];
            WOOTZ_UNROLL for (Number& item : quad.items) item *= factor;
            if (line < count) view.write(first + line * view.strides[2], feature + part * TILE + first_column(), width, quad);
        }
    }
};

// The products of a thread's lines of `own` with its lines of `other`.
template <class Own, class Other> WOOTZ_FN Square products(const Own& own, const Other& other) {
    auto& factors = shared_memory<Shared>().factors;
    Square sums = {};
    WOOTZ_NO_UNROLL for (Index feature = 0; feature < own.width; feature += DEPTH) {
        __syncthreads();
        WOOTZ_UNROLL for (int first = 0; first < TILE * DEPTH / 4; first += THREADS) {
            int line = (first + threadIdx.x) / (DEPTH / 4), quad = threadIdx.x % (DEPTH / 4), slot = line % 4 * ACROSS + line / 4;
            factors[0][slot][quad] = own.read(line, feature + 4 * quad);
            factors[1][slot][quad] = other.read(line, feature + 4 * quad);
        }
        __syncthreads();
        _Pragma("unroll 2") for (int quad = 0; quad < DEPTH / 4; ++quad) {
            Square left, right;
            WOOTZ_UNROLL for (int i = 0; i < 4; ++i) left[i] = factors[0][i * ACROSS + first_row() / 4][quad], right[i] = factors[1][i * ACROSS + first_column() / 4][quad];
            WOOTZ_UNROLL for (int n = 0; n < 64; ++n) sums[n / 4 % 4][n % 4] += left[n / 4 % 4][n / 16] * right[n % 4][n / 16];
        }
    }
    return sums;
}

// Adds the span from `feature` on of each line of `other`, times its weight.
template <class Other> WOOTZ_FN void add_weighted(Results& results, const Square& weights, const Other& other, Index feature) {
    Shared& shared = shared_memory<Shared>();
    if (feature >= other.width) return;
    WOOTZ_NO_UNROLL for (int line = 0; line < TILE && line < other.count; line += DEPTH) {
        __syncthreads();
        WOOTZ_UNROLL for (int i = 0; i < 4; ++i) {
            if (line == 0) shared.weights[first_row() + i][first_column() / 4] = weights[i];
        }
        WOOTZ_UNROLL for (int first = 0; first < DEPTH * SPAN / 4; first += THREADS) {
            int k = (first + threadIdx.x) / (SPAN / 4), quad = threadIdx.x % (SPAN / 4);
            shared.summands[k][quad] = other.read(line + k, feature + 4 * quad);
        }
        __syncthreads();
        WOOTZ_NO_UNROLL for (int k = 0; k < DEPTH; k += 4) {
            Square left;
            WOOTZ_UNROLL for (int i = 0; i < 4; ++i) left[i] = shared.weights[first_row() + i][(line + k) / 4];
            WOOTZ_UNROLL for (int n = 0; n < 4 * SPAN_QUADS; ++n) {
                Quad right = shared.summands[k + n / SPAN_QUADS][n % SPAN_QUADS * ACROSS + first_column() / 4];
                WOOTZ_UNROLL for (int m = 0; m < 16; ++m) results[m / 4][n % SPAN_QUADS][m % 4] += left[m / 4][n / SPAN_QUADS] * right[m % 4];
            }
        }
    }
}

// Bit 4 * i + j tells whether dropout keeps the weight of query `query + i` and key `key + j`.
WOOTZ_FN u32 kept_weights(const Head& head, Index query, Index key) {
    u32 kept = 0;
    WOOTZ_NO_UNROLL for (int i = 0; i < 4; ++i) kept |= head.kept(query + i, key / 4) << 4 * i;
    return DROPS ? kept : 0xffff;
}

// A block's head, first line and first feature. The longest causal tiles start first.
struct Tile {
    Index batch, head, first, feature;

    WOOTZ_FN Tile(const Params& params) {
        u32 spans = params.spans, tiles = params.tiles, heads = params.own_heads, place = blockIdx.x / spans % tiles, layer = blockIdx.x / spans / tiles;
        batch = layer / heads, head = layer % heads;
        first = Index(OWNS_KEYS ? place : tiles - 1 - place) * TILE, feature = Index(blockIdx.x % spans) * SPAN;
    }
};

}  // namespace wootz
