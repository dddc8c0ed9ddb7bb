/* wootz for C and C++: tensors, array algorithms, layers, graphs and ONNX models.
 *
 * A function that can fail returns a status, and leaves its results untouched if it does. Objects may be
 * destroyed in any order, and destroying NULL does nothing. A graph and options take one thread at a
 * time; everything else takes any number.
 */
#ifndef WOOTZ_H
#define WOOTZ_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A later release may add statuses and types. */
typedef int32_t wootz_status;
enum {
    WOOTZ_OK = 0,
    WOOTZ_INVALID = 1,       /* arguments that make no sense, or a limit passed */
    WOOTZ_TYPE = 2,          /* an element type or a scalar that does not suit the operation */
    WOOTZ_OUT_OF_MEMORY = 3,
    WOOTZ_UNAVAILABLE = 4,   /* a GPU, its driver or its compiler is missing */
    WOOTZ_COMPILE = 5,       /* the GPU's compiler refused a kernel */
    WOOTZ_DRIVER = 6,
    WOOTZ_IO = 7,
    WOOTZ_PLUGIN = 8,
    WOOTZ_INTERNAL = 9       /* a bug in wootz */
};

/* The cause of this thread's last failure. It lasts until the thread's next one. */
const char *wootz_last_error(void);
const char *wootz_version(void);

/* Streams. On the CPU, work is done when a call returns. On a GPU it is queued, in order. */

typedef struct wootz_stream wootz_stream;

/* `device` is "cpu", "cuda:N" or "hip:N", or NULL for the first GPU that works and else the CPU. `native` is
 * a cudaStream_t or a hipStream_t that outlives the stream and its tensors, or NULL for the default one. */
wootz_status wootz_stream_create(const char *device, void *native, wootz_stream **stream);
/* As in "cuda:0". It lasts as long as the stream. */
wootz_status wootz_stream_device(const wootz_stream *stream, const char **device);
wootz_status wootz_stream_synchronize(const wootz_stream *stream);
void wootz_stream_destroy(wootz_stream *stream);

/* Views and tensors */

typedef int32_t wootz_dtype;
enum {
    WOOTZ_DTYPE_UNKNOWN = 0, /* only of a model's port */
    WOOTZ_BOOL = 1,
    WOOTZ_U8 = 2, WOOTZ_I8 = 3, WOOTZ_U16 = 4, WOOTZ_I16 = 5, WOOTZ_U32 = 6, WOOTZ_I32 = 7, WOOTZ_U64 = 8, WOOTZ_I64 = 9,
    WOOTZ_F16 = 10, WOOTZ_BF16 = 11, WOOTZ_F32 = 12, WOOTZ_F64 = 13,
    WOOTZ_C64 = 14, WOOTZ_C128 = 15
};

enum {
    WOOTZ_VIEW_ON_HOST = 1 /* without it, the elements are on the stream's device */
};

/* Elements that someone else owns. Those of a GPU must last until the work queued on them is done. */
typedef struct wootz_view {
    void *data; /* the element at index zero; an input's are not written */
    wootz_dtype dtype;
    size_t rank;
    const size_t *shape;
    const ptrdiff_t *strides; /* in elements, of any sign; NULL for packed with the last axis fastest */
    uint32_t flags;           /* of WOOTZ_VIEW_*; any other bit is refused */
} wootz_view;

/* Elements that wootz owns. */
typedef struct wootz_tensor wootz_tensor;

/* Packed zeros on the stream's device. */
wootz_status wootz_tensor_create(const wootz_stream *stream, wootz_dtype dtype, size_t rank, const size_t *shape, wootz_tensor **tensor);
/* A packed copy on the stream's device, of a view that is there or on the host. */
wootz_status wootz_tensor_copy(const wootz_stream *stream, const wootz_view *from, wootz_tensor **tensor);
/* The view and its lists last as long as the tensor. */
wootz_status wootz_tensor_view(const wootz_tensor *tensor, wootz_view *view);
/* Waits for the tensor's stream, and copies its elements to the host, packed with the last axis fastest. */
wootz_status wootz_tensor_read(const wootz_tensor *tensor, void *to, size_t bytes);
void wootz_tensor_destroy(wootz_tensor *tensor);

/* Operations. Their operands are on the stream's device, and their plans are kept for the next call. */

typedef struct wootz_scalar {
    double real, imaginary;
} wootz_scalar;

/* output = alpha * einsum(subscripts, inputs...) + beta * output, in numpy.einsum's language. A null alpha
 * is 1, and a null beta is 0, with which the output is not read. */
wootz_status wootz_einsum(const wootz_stream *stream, const char *subscripts, size_t input_count, const wootz_view *inputs,
                          const wootz_view *output, const wootz_scalar *alpha, const wootz_scalar *beta);

typedef struct wootz_operation wootz_operation;

/* By its name and its attributes in a saved graph, as in "nn.convolution" and "{\"stride\": [2]}". The attributes
 * may be NULL. Those named tensor.*, array.* and nn.* run by themselves, and all may be nodes of a graph. */
wootz_status wootz_operation_create(const char *name, const char *attributes, wootz_operation **operation);
wootz_status wootz_operation_run_into(const wootz_operation *operation, const wootz_stream *stream, size_t input_count, const wootz_view *inputs,
                                      size_t output_count, const wootz_view *outputs);
/* Makes the outputs. One that has a count beside it keeps its full size. */
wootz_status wootz_operation_run(const wootz_operation *operation, const wootz_stream *stream, size_t input_count, const wootz_view *inputs,
                                 size_t output_count, wootz_tensor **outputs);
void wootz_operation_destroy(wootz_operation *operation);

/* Graphs */

typedef struct wootz_graph wootz_graph;
/* A tensor of one graph. */
typedef size_t wootz_value;

wootz_status wootz_graph_create(wootz_graph **graph);
/* Reads what wootz_graph_save wrote, or hipDNN's JSON. It may hold C++ for a GPU, so load only what you trust. */
wootz_status wootz_graph_load(const char *path, wootz_graph **graph);
wootz_status wootz_graph_save(const wootz_graph *graph, const char *path);
/* `like` gives the type, the shape and the usual strides. Its data are not used. */
wootz_status wootz_graph_input(wootz_graph *graph, const char *name, const wootz_view *like, wootz_value *value);
/* Copies elements that are on the host. */
wootz_status wootz_graph_constant(wootz_graph *graph, const char *name, const wootz_view *elements, wootz_value *value);
/* Adds a node, whose name may be NULL. If it has another number of outputs, that is an error, and it is never run. */
wootz_status wootz_graph_apply(wootz_graph *graph, const char *name, const wootz_operation *operation, size_t input_count,
                               const wootz_value *inputs, size_t output_count, wootz_value *outputs);
wootz_status wootz_graph_output(wootz_graph *graph, const char *name, wootz_value value);
/* The type and the shape, with no data. The lists last until the graph changes. */
wootz_status wootz_graph_describe(const wootz_graph *graph, wootz_value value, wootz_view *like);
void wootz_graph_destroy(wootz_graph *graph);

/* How a graph or a model is compiled. Wherever they are taken, NULL means the defaults. */
typedef struct wootz_options wootz_options;

wootz_status wootz_options_create(wootz_options **options);
/* The names are "precision" (as in "bf16"), "check_indices" ("true" or "false"), "plugins" (a folder, to add
 * to the others), "engine", "cache_size" (a model's), and those of knobs, as in "wootz.fuse". */
wootz_status wootz_options_set(wootz_options *options, const char *name, const char *value);
void wootz_options_destroy(wootz_options *options);

/* Programs: compiled graphs and ONNX models. Their inputs may be on the host while the work is on a GPU. */

typedef struct wootz_program wootz_program;

/* Each is for the stream's device, and may run on any stream of it. */
wootz_status wootz_graph_compile(const wootz_graph *graph, const wootz_stream *stream, const wootz_options *options, wootz_program **program);
wootz_status wootz_onnx_load(const char *path, const wootz_stream *stream, const wootz_options *options, wootz_program **program);
wootz_status wootz_onnx_load_bytes(const void *bytes, size_t size, const wootz_stream *stream, const wootz_options *options, wootz_program **program);

/* An input or an output. Only wootz makes one, and a later release may add fields at its end. */
typedef struct wootz_port {
    const char *name;
    wootz_dtype dtype;
    ptrdiff_t rank;          /* -1 if a model leaves it open */
    const ptrdiff_t *shape;  /* with -1 for an extent that it leaves open */
} wootz_port;

wootz_status wootz_program_input_count(const wootz_program *program, size_t *count);
wootz_status wootz_program_output_count(const wootz_program *program, size_t *count);
/* By its index in a run's order. It lasts as long as the program. */
wootz_status wootz_program_input(const wootz_program *program, size_t index, const wootz_port **port);
wootz_status wootz_program_output(const wootz_program *program, size_t index, const wootz_port **port);
/* The outputs may be on the host too. */
wootz_status wootz_program_run_into(const wootz_program *program, const wootz_stream *stream, size_t input_count, const wootz_view *inputs,
                                    size_t output_count, const wootz_view *outputs);
wootz_status wootz_program_run(const wootz_program *program, const wootz_stream *stream, size_t input_count, const wootz_view *inputs,
                               size_t output_count, wootz_tensor **outputs);
/* The kernels for these inputs, what each computes, and the memory. A compiled graph needs no inputs. The
 * text lasts until the thread's next call of this. */
wootz_status wootz_program_explain(const wootz_program *program, const wootz_stream *stream, size_t input_count, const wootz_view *inputs,
                                   const char **text);
void wootz_program_destroy(wootz_program *program);

#ifdef __cplusplus
}
#endif
#endif
