// An embedding's gradient, from the indices in sorted order, `keys`, and where each was, `sources`.
//
// The first launch sums each STRETCH of them that has one index throughout, so that a common index holds
// nobody up for long. In the second, the thread at the start of each run of an index sums that run.

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_embedding_gradient, ANY_BLOCKS) {
    if (thread_in_grid() >= params.loops.size) return;
    Offsets start = params.loops.locate(thread_in_grid());
    Index count = params.uses.size, at = params.number.offset({start}) * (SUMS_STRETCHES ? STRETCH : 1);
    i64 key = params.keys[at];
    if (u64(key) >= u64(params.rows.size) || key == params.padding) return;
    auto use = [&](Index place) { return params.dy.read({start + params.uses.locate(params.sources[place])}); };
    auto stretch = [&] { return Place{start + params.stretches.locate(at / STRETCH)}; };
    auto is_stretch = [&] { return at % STRETCH == 0 && at + STRETCH <= count && params.keys[at + STRETCH - 1] == key; };
    Values sum = {};
    if (SUMS_STRETCHES) {
        if (!is_stretch()) return;
        _Pragma("unroll 8") for (int i = 0; i < STRETCH; ++i) sum = sum + use(at + i);
        params.sums.write(stretch(), sum);
    } else if (at == 0 || params.keys[at - 1] != key) {
        while (at < count && params.keys[at] == key) {
            if (is_stretch()) sum = sum + params.sums.read(stretch()), at += STRETCH;
            else sum = sum + use(at++);
        }
        params.dw.write({start + params.rows.locate(key)}, sum);
    }
}

}  // namespace wootz
