// Moves one factor from its strides in global memory into panels, a step at a time.
//
// Packs of Factor::WIDTH run along the depth or along the lines, whichever is contiguous. An
// ASYNC factor is copied as it is. Any other is held in registers while the step before it is
// multiplied, so that it can be converted, put through its operator, or turned.

// With a signed sum, the compiler would widen both sides first, at twice the instructions.
WOOTZ_FN Index wrapping_sum(Index a, Index b) { return sizeof(Index) == 4 ? Index(u32(a) + u32(b)) : Index(u64(a) + u64(b)); }

template <class Factor, int INPUT, int LINES> struct Loader {
    using Source = typename Factor::Source;
    static constexpr bool ALONG_K = Factor::ALONG_K;
    static constexpr int WIDTH = Factor::WIDTH, LENGTH = ALONG_K ? TILE_K : LINES;
    // Only the column factor's depths run along the second axis of a box.
    static constexpr int BOX = ALONG_K && INPUT == 1 ? Config::DEPTH_BOX : 1;
    static constexpr bool LANDS_WHOLE = WIDTH == 1 || (BOX == 1 && ALONG_K == Factor::K_MAJOR);
    static_assert(!Factor::ASYNC || (LANDS_WHOLE && Factor::VERBATIM), "a copy cannot change what it moves");

    using Share = Spread<LENGTH / WIDTH, ALONG_K ? LINES : TILE_K, Factor::LANES, LOADERS>;
    static constexpr int LINES_EACH = ALONG_K ? Share::LINES_EACH : Share::PACKS_EACH;
    static constexpr int DEPTHS_EACH = ALONG_K ? Share::PACKS_EACH : Share::LINES_EACH;

    const Source* source;
    // OUTSIDE for a line past the edge. It is not loaded, since only sums past the edge see it.
    // With bounds, such a line repeats another instead, which saves a test.
    Index line_offsets[LINES_EACH];
    Index line_coordinates[LINES_EACH];
    const Bounds& bounds;
    // As words, since taking a pack of small items apart would wait for its load.
    using Held = typename WordsOf<sizeof(Source) * WIDTH>::Type;
    Held held[DEPTHS_EACH][LINES_EACH];
    bool live[DEPTHS_EACH];

    static WOOTZ_FN int line(int i) { return ALONG_K ? Share::line(i) : Share::pack(i) * WIDTH; }
    static WOOTZ_FN int depth(int d) { return ALONG_K ? pack_position<BOX, LENGTH, WIDTH>(Share::pack(d)) : Share::line(d); }
    static WOOTZ_FN bool has_line(int i) { return !ALONG_K || Share::has_line(i); }
    static WOOTZ_FN bool has_depth(int d) { return ALONG_K || Share::has_line(d); }

    WOOTZ_FN Loader(const Params& params, const Offsets* lines, Index origin) : source(static_cast<const Source*>(params.inputs[INPUT]) + origin), bounds(params.bounds[INPUT]) {
        WOOTZ_UNROLL for (int i = 0; i < LINES_EACH; ++i) {
            if constexpr (BOUNDED<INPUT>) {
                Offsets at = has_line(i) ? lines[line(i)] : Offsets{};
                line_offsets[i] = at.of[INPUT], line_coordinates[i] = at.of[COORDINATES<INPUT>];
            } else {
                line_offsets[i] = has_line(i) && lines[line(i)].of[OUTPUT] != OUTSIDE ? lines[line(i)].of[INPUT] : OUTSIDE;
            }
        }
    }

    WOOTZ_FN void begin(Panel<Factor, LINES>& panel, const Index* depths) {
        Index offsets[DEPTHS_EACH], coordinates[DEPTHS_EACH];
        WOOTZ_UNROLL for (int d = 0; d < DEPTHS_EACH; ++d) offsets[d] = has_depth(d) ? depths[depth(d)] : OUTSIDE;
        if constexpr (BOUNDED<INPUT>) {
            WOOTZ_UNROLL for (int d = 0; d < DEPTHS_EACH; ++d) coordinates[d] = has_depth(d) ? depths[(COORDINATE_TABLE<INPUT> - INPUT) * TABLE_LENGTH + depth(d)] : 0;
        }
        WOOTZ_UNROLL for (int d = 0; d < DEPTHS_EACH; ++d) {
            live[d] = offsets[d] != OUTSIDE;
            WOOTZ_UNROLL for (int i = 0; i < LINES_EACH; ++i) {
                if (!has_depth(d)) continue;
                bool inside = line_offsets[i] != OUTSIDE;
                if constexpr (BOUNDED<INPUT>) inside = has_line(i) && bounds.hold(coordinates[d] + line_coordinates[i]);
                const Source* from = source + wrapping_sum(offsets[d], line_offsets[i]);
                if constexpr (Factor::ASYNC) {
                    if (!has_line(i)) continue;
                    start_copy<sizeof(Source) * WIDTH, Factor::KEEP>(panel.at(line(i), depth(d)), from, live[d] && inside);
                } else {
                    held[d][i] = {};
                    if (!live[d] || !inside) continue;
                    if constexpr (Factor::ALIGNED) held[d][i] = load_words<WIDTH>(from);
                    else held[d][i] = bit_cast<Held>(Pack<Source, WIDTH>{*from});
                }
            }
        }
    }

    // Depths past the edge must be zero in both factors, whatever the operator makes of zero.
    static WOOTZ_FN Pack<Stored, WIDTH> prepare(const Params& params, const Pack<Source, WIDTH>& pack, bool live) {
        if constexpr (Factor::VERBATIM) {
            return pack;
        } else {
            Pack<Number, WIDTH> values = convert_pack<Number>(pack);
            WOOTZ_UNROLL for (int i = 0; i < WIDTH; ++i) values[i] = live ? Factor::apply(params, values[i]) : Number{};
            return convert_pack<Stored>(values);
        }
    }

    WOOTZ_FN void finish(const Params& params, Panel<Factor, LINES>& panel) {
        if constexpr (!Factor::ASYNC) {
            WOOTZ_UNROLL for (int d = 0; d < DEPTHS_EACH; ++d) {
                WOOTZ_UNROLL for (int i = 0; i < LINES_EACH; ++i) {
                    if (!has_depth(d) || !has_line(i)) continue;
                    settle(held[d][i]);
                    Pack<Stored, WIDTH> pack = prepare(params, bit_cast<Pack<Source, WIDTH>>(held[d][i]), live[d]);
                    if constexpr (LANDS_WHOLE) {
                        store_pack(panel.at(line(i), depth(d)), pack);
                    } else {
                        WOOTZ_UNROLL for (int w = 0; w < WIDTH; ++w) {
                            *(ALONG_K ? panel.at(line(i), depth(d) + w * BOX) : panel.at(line(i) + w, depth(d))) = pack[w];
                        }
                    }
                }
            }
        }
    }
};
