// Dropout. The offsets of `number` count the elements in row-major order.

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_dropout, ANY_BLOCKS) {
    if (thread_in_grid() >= params.loops.size) return;
    Place place = {params.loops.locate(thread_in_grid())};
    Values values = params.x.read(place) * Number(params.dropping.scale);
    // Neighbours in a row share the generator's words.
    constexpr int SHARING = decltype(params.number)::PACKED ? lesser<WIDTH, 4> : 1;
    WOOTZ_UNROLL for (int first = 0; first < WIDTH; first += SHARING) {
        u64 number = params.number.offset(place, first);
        Pack<u32, 4> words = params.dropping.words(number / 4);
        WOOTZ_UNROLL for (int i = 0; i < SHARING; ++i) {
            int which = SHARING == 4 ? i : number % 4 + i;
            u32 word = which < 2 ? (which == 0 ? words[0] : words[1]) : which == 2 ? words[2] : words[3];
            if (!params.dropping.keeps(word)) values[first + i] = 0;
        }
    }
    params.y.write(place, values);
}

}  // namespace wootz
