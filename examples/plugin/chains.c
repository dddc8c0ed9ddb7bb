/* An engine plugin for the CPU. It takes each chain of relu, neg and abs on f32, and runs it in one
 * pass over blocks that stay in the cache.
 *
 *     wootz headers include
 *     mkdir plugins && cc -O2 -shared -fPIC -I include chains.c -o plugins/chains.so
 *     wootz run model.onnx --input x=x.npy --plugins plugins --knob chains.block=1024 --explain
 */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "wootz_plugin.h"

enum { RELU, NEG, ABS, OTHER };

typedef struct {
    size_t elements, block, step_count;
    int steps[];
} chain;

/* These take no attributes today. One that a later wootz adds may change the result. */
static int step_of(const wootz_plugin_graph *graph, const wootz_plugin_node *node) {
    static const char *const names[] = {"relu", "neg", "abs"};
    int step = RELU;
    while (step < OTHER && strcmp(node->op, names[step]) != 0) step++;
    if (step == OTHER || strcmp(node->attributes, "{}") != 0) return OTHER;
    return strcmp(graph->tensors[node->inputs[0]]->dtype, "f32") == 0 ? step : OTHER;
}

/* A node joins the group of the one before it if it reads that one, and else starts a group. */
static const char *choose(const wootz_plugin_graph *graph, uint32_t *groups) {
    if (strcmp(graph->device, "cpu") != 0) return NULL;
    for (size_t at = 0; at < graph->node_count; at++) {
        const wootz_plugin_node *node = graph->nodes[at];
        if (step_of(graph, node) == OTHER) continue;
        int follows = at > 0 && groups[at - 1] && node->inputs[0] == graph->nodes[at - 1]->outputs[0];
        groups[at] = follows ? groups[at - 1] : (uint32_t)at + 1;
    }
    return NULL;
}

static const char *compile(const wootz_plugin_graph *subgraph, void **plan, size_t *workspace_bytes) {
    /* Somebody wants a value from the middle of the chain, so this is left to the next engine. */
    if (subgraph->output_count != 1) return NULL;
    chain *made = malloc(sizeof *made + subgraph->node_count * sizeof *made->steps);
    if (!made) return "there is no memory for the plan";
    const wootz_plugin_tensor *input = subgraph->tensors[subgraph->inputs[0]];
    made->elements = 1;
    for (size_t axis = 0; axis < input->rank; axis++) made->elements *= input->shape[axis];
    made->block = strtoul(subgraph->knobs[0], NULL, 10);
    made->step_count = subgraph->node_count;
    for (size_t at = 0; at < made->step_count; at++) made->steps[at] = step_of(subgraph, subgraph->nodes[at]);
    *plan = made;
    *workspace_bytes = 0;
    return NULL;
}

static const char *run(void *plan, const void *const *inputs, void *const *outputs, void *workspace, void *stream) {
    const chain *work = plan;
    (void)workspace, (void)stream;
    for (size_t start = 0; start < work->elements; start += work->block) {
        size_t count = work->elements - start < work->block ? work->elements - start : work->block;
        const float *from = (const float *)inputs[0] + start;
        float *to = (float *)outputs[0] + start;
        for (size_t at = 0; at < work->step_count; at++, from = to) {
            int step = work->steps[at];
            for (size_t i = 0; i < count; i++) to[i] = step == NEG ? -from[i] : step == ABS ? fabsf(from[i]) : from[i] <= 0 ? 0 : from[i];
        }
    }
    return NULL;
}

static const wootz_plugin_knob block = {"block", "how many elements go through the whole chain at once", "4096", WOOTZ_KNOB_INTEGER, 1, 1 << 24};
static const wootz_plugin_knob *const knobs[] = {&block};

static const wootz_plugin_engine engine = {
    .struct_size = sizeof engine,
    .name = "chains",
    .rank = 10,
    .knob_count = sizeof knobs / sizeof *knobs,
    .knobs = knobs,
    .choose = choose,
    .compile = compile,
    .run = run,
    .release = free,
};

uint32_t wootz_plugin_abi(void) { return WOOTZ_PLUGIN_ABI; }

const wootz_plugin_engine *wootz_plugin_engine_at(size_t index) { return index == 0 ? &engine : NULL; }
