// For each query, the weighted mean of its weights' gradients, which is the product of Y and DY.
#include "scores.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_attention_means, ANY_BLOCKS) {
    constexpr int ITEMS = 16 / sizeof(Element);
    i64 row = i64(blockIdx.x) * (THREADS / LANES) + threadIdx.x / LANES;
    Number sum = 0;
    if (row < params.rows) {
        i64 layer = row / params.queries, query = row % params.queries, batch = layer / params.heads, head = layer % params.heads;
        const Element *y = params.y.line(batch, head, query), *dy = params.dy.line(batch, head, query);
        for (i64 feature = threadIdx.x % LANES * ITEMS; feature < params.value_width; feature += LANES * ITEMS) {
            auto left = params.y.read<ITEMS>(y, feature, params.value_width), right = params.dy.read<ITEMS>(dy, feature, params.value_width);
            WOOTZ_UNROLL for (int i = 0; i < ITEMS; ++i) sum += convert<Number>(left[i]) * convert<Number>(right[i]);
        }
    }
    sum = sum_of_lanes<LANES>(sum);
    if (row < params.rows && threadIdx.x % LANES == 0) params.means[row] = sum;
}

}  // namespace wootz
