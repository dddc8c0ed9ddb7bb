// Attention's gradient by mma.sync.
#include "gradients.cuh"
#include "mma.cuh"

namespace wootz {

struct Shared {
    Side<OWN> own;
    Side<STEP> others[STAGES];
    StepOrigins origins[STAGES];
};
static_assert(sizeof(Shared) <= SHARED_BYTES, "the host left room for the stages");

template <bool OF_KEYS, int LINES> WOOTZ_FN void start_filling(Side<LINES>& side, const Params& params, Index batch, Index head, Index line) {
    if constexpr (OF_KEYS) {
        start_filling(side.factors, params.k, batch, head, line, params.keys, params.width);
        start_filling(side.values, params.v, batch, head, line, params.keys, params.value_width);
    } else {
        start_filling(side.factors, params.q, batch, head, line, params.queries, params.width);
        start_filling(side.values, params.dy, batch, head, line, params.queries, params.value_width);
    }
}

WOOTZ_ARRAY_KERNEL(wootz_attention_gradient_mma, ANY_BLOCKS) {
    Shared& shared = shared_memory<Shared>();
    Tile tile(params, blockIdx.x);
    TensorCores cores;
    Gradients gradients(params, tile, warp::index() / 4);
    Index heads = OWNS_KEYS ? params.group : 1;
    auto head_of = [&](Index step) { return Head{params, tile.batch, tile.head * heads + step % heads}; };
    auto line_of = [&](Index step) { return tile.start + step / heads * STEP; };

    start_filling<OWNS_KEYS>(shared.own, params, tile.batch, tile.head, tile.first);
    auto fill = [&](Index step, int stage) {
        Head head = head_of(step);
        start_filling<!OWNS_KEYS>(shared.others[stage], params, tile.batch, OWNS_KEYS ? head.index : head.of_keys(), line_of(step));
        shared.origins[stage].fill(head, line_of(step), threadIdx.x, THREADS);
    };
    stream(heads * tile.steps, fill, [&](Index step, int stage) {
        gradients.add(cores, shared.own, shared.others[stage], shared.origins[stage], head_of(step), line_of(step), [](Sums<STEP>&) {});
    });
    gradients.write(params, tile);
}

}  // namespace wootz
