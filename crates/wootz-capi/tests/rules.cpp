// The rest of the interface and its edges, from C++, on the host.
#include <wootz.h>

#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "sample.h"

#define OK(call) FAILS(OK, "", call)
#define FAILS(status, cause, call) check((call) == WOOTZ_##status, cause, __LINE__)

using Floats = std::vector<float>;

static wootz_stream *stream;

static void check(bool has_status, const char *cause, int line) {
    expect(has_status && strstr(wootz_last_error(), cause), wootz_last_error(), __FILE__, line);
}

static Floats read(wootz_tensor *tensor, size_t count) {
    Floats values(count);
    OK(wootz_tensor_read(tensor, values.data(), count * sizeof(float)));
    return values;
}

static wootz_operation *named(const char *name, const char *attributes = nullptr) {
    wootz_operation *operation;
    OK(wootz_operation_create(name, attributes, &operation));
    return operation;
}

static void strides_scalars_and_layers() {
    Floats x = {1, 2, 3, 4}, w = {10, 1}, y = {1, 1, 1, 1};
    const size_t row[] = {1, 1, 4}, taps[] = {1, 1, 2}, absurd[] = {size_t(1) << 50};
    const ptrdiff_t backwards[] = {0, 0, -1};
    wootz_view inputs[] = {{&x[3], WOOTZ_F32, 3, row, backwards, 0}, {w.data(), WOOTZ_F32, 3, taps, nullptr, 0}};
    wootz_view output = {y.data(), WOOTZ_F32, 3, row, nullptr, 0};
    const wootz_scalar ten = {10, 0}, imaginary = {0, 1};
    OK(wootz_einsum(stream, "...", 1, inputs, &output, nullptr, &ten));
    FAILS(TYPE, "", wootz_einsum(stream, "...", 1, inputs, &output, &imaginary, nullptr));
    FAILS(INVALID, "2 modes", wootz_einsum(stream, "ij", 1, inputs, &output, nullptr, nullptr));
    FAILS(INVALID, "stream is null", wootz_einsum(nullptr, "...", 1, inputs, &output, nullptr, nullptr));
    FAILS(INVALID, "inputs is null", wootz_einsum(stream, "...", 1, nullptr, &output, nullptr, nullptr));
    EXPECT(y == Floats({14, 13, 12, 11}));

    wootz_operation *convolution = named("nn.convolution", R"({"padding": [[0, 1]]})");
    OK(wootz_operation_run_into(convolution, stream, 2, inputs, 1, &output));
    EXPECT(y == Floats({43, 32, 21, 10}));
    wootz_tensor *made[2];
    OK(wootz_operation_run(named("array.bottom_k", R"({"k": 2, "axis": -1})"), stream, 1, inputs, 2, made));
    EXPECT(read(made[0], 2) == Floats({1, 2}));
    FAILS(INVALID, "8 bytes", wootz_tensor_read(made[0], y.data(), 4));
    FAILS(INVALID, "1 outputs, not 2", wootz_operation_run(convolution, stream, 2, inputs, 2, made));
    FAILS(INVALID, "only a graph's node", wootz_operation_run_into(named("relu"), stream, 1, inputs, 1, &output));
    FAILS(INVALID, "strid", wootz_operation_create("nn.convolution", R"({"strid": 2})", &convolution));
    FAILS(OUT_OF_MEMORY, "out of memory", wootz_tensor_create(stream, WOOTZ_U8, 1, absurd, made));
    inputs[1].flags = WOOTZ_VIEW_ON_HOST | 4;
    FAILS(INVALID, "unknown flags 0x4", wootz_tensor_copy(stream, &inputs[1], made));
    inputs[0].dtype = WOOTZ_DTYPE_UNKNOWN;
    FAILS(INVALID, "wootz_dtype", wootz_tensor_copy(stream, inputs, made));
}

static void saved_graphs() {
    Floats x = {-1, 2};
    const size_t pair[] = {2};
    wootz_view view = {x.data(), WOOTZ_F32, 1, pair, nullptr, WOOTZ_VIEW_ON_HOST}, like;
    wootz_graph *graph;
    wootz_value in, out, none = 0;
    OK(wootz_graph_create(&graph)), OK(wootz_graph_input(graph, "x", &view, &in));
    FAILS(INVALID, "no value", wootz_graph_apply(graph, nullptr, named("abs"), 1, &none, 1, &out));
    FAILS(INVALID, "\"skip\"", wootz_graph_apply(graph, "skip", named("add"), 1, &in, 1, &out));
    OK(wootz_graph_apply(graph, "size", named("abs"), 1, &in, 1, &out)), OK(wootz_graph_output(graph, "y", out));
    OK(wootz_graph_describe(graph, out, &like));
    EXPECT(like.dtype == WOOTZ_F32 && like.rank == 1 && like.shape[0] == 2);
    OK(wootz_graph_save(graph, "graph.json")), OK(wootz_graph_load("graph.json", &graph));
    FAILS(IO, "absent.json", wootz_graph_load("absent.json", &graph));

    wootz_options *options;
    wootz_program *program;
    wootz_tensor *y;
    OK(wootz_options_create(&options)), OK(wootz_options_set(options, "wootz.fuse", "0"));
    FAILS(INVALID, "precison", wootz_options_set(options, "precison", "bf16"));
    OK(wootz_graph_compile(graph, stream, options, &program)), OK(wootz_program_run(program, stream, 1, &view, 1, &y));
    EXPECT(read(y, 2) == Floats({1, 2}));
}

// x: f32 [n, 2] gives y = relu(x @ [[3, 0], [1, 1]]), and -x.
static void models() {
    std::ifstream file(getenv("MODEL"), std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    wootz_options *options;
    wootz_program *loaded[2];
    OK(wootz_options_create(&options)), OK(wootz_options_set(options, "cache_size", "1"));
    OK(wootz_onnx_load(getenv("MODEL"), stream, options, &loaded[0]));
    OK(wootz_onnx_load_bytes(bytes.data(), bytes.size(), stream, nullptr, &loaded[1]));
    FAILS(INVALID, "ONNX", wootz_onnx_load_bytes("text", 4, stream, nullptr, &loaded[1]));
    for (wootz_program *model : loaded) {
        Floats x = {1, -2, 1, 2};
        const size_t square[] = {2, 2};
        const wootz_view view = {x.data(), WOOTZ_F32, 2, square, nullptr, WOOTZ_VIEW_ON_HOST};
        const wootz_port *port;
        size_t count;
        wootz_tensor *outputs[2];
        OK(wootz_program_input_count(model, &count)), OK(wootz_program_input(model, 0, &port));
        EXPECT(count == 1 && port->name == std::string("x") && port->dtype == WOOTZ_F32 && port->shape[0] == -1 && port->shape[1] == 2);
        FAILS(INVALID, "no input 1", wootz_program_input(model, 1, &port));
        OK(wootz_program_output_count(model, &count)), OK(wootz_program_output(model, 1, &port));
        EXPECT(count == 2 && port->dtype == WOOTZ_F32);
        FAILS(INVALID, "1 inputs, not 0", wootz_program_run(model, stream, 0, nullptr, count, outputs));
        OK(wootz_program_run(model, stream, 1, &view, count, outputs));
        wootz_program_destroy(model);
        EXPECT(read(outputs[0], 4) == Floats({1, 0, 5, 2}) && read(outputs[1], 4) == Floats({-1, 2, -1, -2}));
    }
}

int main() {
    const char *device;
    FAILS(UNAVAILABLE, "", wootz_stream_create("cuda:99", nullptr, &stream));
    OK(wootz_stream_create("CPU", nullptr, &stream)), OK(wootz_stream_device(stream, &device)), OK(wootz_stream_synchronize(stream));
    EXPECT(device == std::string("cpu"));
    strides_scalars_and_layers();
    saved_graphs();
    models();
    wootz_tensor_destroy(nullptr);
    puts(wootz_version());
}
