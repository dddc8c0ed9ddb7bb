/* The interface between wootz and an engine plugin, a shared library that runs parts of graphs.
 *
 * wootz offers a graph to `choose`, hands each chosen subgraph to `compile`, and calls `run` on the
 * plans, from any number of threads at once. What a function is given lasts only until it returns.
 * It returns NULL on success, and else a message that lasts until the thread's next call.
 *
 * A later release may add operations, attributes and types under the same WOOTZ_PLUGIN_ABI. So an engine
 * must decline any node with an op, an attribute or a dtype that it does not know.
 *
 * It may also add fields at the end of any struct, which is why lists hold pointers. The graph grows
 * whenever its tensors or nodes do, and the engine whenever its knobs do, so the two `struct_size`s tell
 * each side which fields the other has.
 */
#ifndef WOOTZ_PLUGIN_H
#define WOOTZ_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WOOTZ_PLUGIN_ABI 1

#ifdef _WIN32
#define WOOTZ_PLUGIN_EXPORT __declspec(dllexport)
#else
#define WOOTZ_PLUGIN_EXPORT __attribute__((visibility("default")))
#endif

/* In a run, every tensor is packed with its last axis fastest. */
typedef struct wootz_plugin_tensor {
    const char *dtype; /* "f32", "bf16", "i64", "bool" and so on */
    size_t rank;
    const size_t *shape;
    int32_t is_constant;
    const void *data; /* in `compile`, a constant's elements on the host; else NULL */
} wootz_plugin_tensor;

/* Its operands are positions among the graph's tensors. */
typedef struct wootz_plugin_node {
    const char *name;
    const char *op;         /* as in a saved graph: "add", "nn.convolution" and so on */
    const char *attributes; /* as in a saved graph: a JSON object */
    size_t input_count;
    const size_t *inputs;
    size_t output_count;
    const size_t *outputs;
} wootz_plugin_node;

typedef struct wootz_plugin_graph {
    size_t struct_size;       /* sizeof(wootz_plugin_graph) in the wootz that calls */
    const char *device;       /* "cpu", "cuda:0" or "hip:0" */
    const char *architecture; /* "avx2", "sm_90a" or "gfx942" */
    const char *const *knobs; /* the value of each of the engine's knobs, already checked */
    size_t tensor_count;
    const wootz_plugin_tensor *const *tensors;
    size_t node_count;
    const wootz_plugin_node *const *nodes; /* each after those that it reads */
    /* The tensors that come from outside, constants too, and those that are wanted outside. */
    size_t input_count;
    const size_t *inputs;
    size_t output_count;
    const size_t *outputs;
} wootz_plugin_graph;

enum { WOOTZ_KNOB_INTEGER = 0, WOOTZ_KNOB_REAL = 1, WOOTZ_KNOB_TEXT = 2 };

typedef struct wootz_plugin_knob {
    const char *name;
    const char *help;
    const char *default_value;
    int32_t kind;
    double least, most; /* the range of a number */
} wootz_plugin_knob;

typedef struct wootz_plugin_engine {
    size_t struct_size; /* sizeof(wootz_plugin_engine) */
    const char *name;
    /* Higher ranks choose first. The built-in engine has 0, so one with no more runs only if named. */
    int32_t rank;
    /* Whether `run` only queues work on its stream, so that a CUDA or HIP graph may hold it. */
    int32_t can_be_recorded;
    size_t knob_count;
    const wootz_plugin_knob *const *knobs;

    /* `groups` has a 0 for each node. Giving nodes another number makes them one subgraph. No path
     * may leave a subgraph and come back to it. */
    const char *(*choose)(const wootz_plugin_graph *graph, uint32_t *groups);
    /* Leaving `*plan` NULL declines the subgraph after all. */
    const char *(*compile)(const wootz_plugin_graph *subgraph, void **plan, size_t *workspace_bytes);
    /* The pointers are on the device, in the order of the subgraph's inputs and outputs, and no output
     * overlaps another tensor. `stream` is a CUstream or a hipStream_t, and NULL on the CPU. On a GPU,
     * making the device current is up to the engine. */
    const char *(*run)(void *plan, const void *const *inputs, void *const *outputs, void *workspace, void *stream);
    void (*release)(void *plan);
} wootz_plugin_engine;

/* Returns WOOTZ_PLUGIN_ABI. Nothing else is called if wootz does not know that version. */
WOOTZ_PLUGIN_EXPORT uint32_t wootz_plugin_abi(void);

/* The library's engines, which last as long as it does, and NULL after the last. */
WOOTZ_PLUGIN_EXPORT const wootz_plugin_engine *wootz_plugin_engine_at(size_t index);

#ifdef __cplusplus
}
#endif
#endif
