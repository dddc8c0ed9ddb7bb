// An operand of attention: [batch, head, line, feature], with strides in elements.
#pragma once

// If it is PACKED, each line is aligned to 16 bytes and holds a multiple of 8 neighbouring features.
template <class T, bool PACKED> struct View {
    T* first;
    i64 strides[4];

    WOOTZ_FN T* line(i64 batch, i64 head, i64 index) const { return first + batch * strides[0] + head * strides[1] + index * strides[2]; }

    // N features of a line that has `width` of them, with zeros past its end.
    template <int N> WOOTZ_FN Pack<T, N> read(const T* line, i64 feature, i64 width) const {
        if constexpr (PACKED) {
            using Words = typename WordsOf<sizeof(T) * N>::Type;
            return bit_cast<Pack<T, N>>(feature < width ? load_words<N>(line + feature) : Words{});
        } else {
            Pack<T, N> pack;
            WOOTZ_UNROLL for (int i = 0; i < N; ++i) pack[i] = feature + i < width ? line[(feature + i) * strides[3]] : T{};
            return pack;
        }
    }

    template <class From, int N> WOOTZ_FN void write(T* line, i64 feature, i64 width, const Pack<From, N>& values) const {
        Pack<T, N> pack = convert_pack<T>(values);
        if constexpr (PACKED && N > 1) {
            if (feature < width) store_pack(line + feature, pack);
        } else {
            WOOTZ_UNROLL for (int i = 0; i < N; ++i) {
                if (feature + i < width) line[(feature + i) * strides[3]] = pack[i];
            }
        }
    }
};
