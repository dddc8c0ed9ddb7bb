// Joins the parts that splits of the keys gave. A block has one query, and a thread one feature.
#include "parts.cuh"

namespace wootz {

WOOTZ_ARRAY_KERNEL(wootz_attention_join, ANY_BLOCKS) {
    u32 queries = params.queries, heads = params.heads, layer = blockIdx.x / queries;
    for (int feature = threadIdx.x; feature < params.value_width; feature += THREADS) {
        Part whole = Part::join(params.splits, [&](int split) { return Part::stored(params, blockIdx.x, split, feature); });
        whole.write({params, Index(layer / heads), Index(layer % heads)}, blockIdx.x % queries, feature);
    }
}

}  // namespace wootz
