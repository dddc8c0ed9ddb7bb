/* wootz's own C interface: an einsum, a sort, and a fused graph. */
#include <wootz.h>

#include "sample.h"

#define OK(call) check((call), __LINE__)

static void check(wootz_status status, int line) { expect(status == WOOTZ_OK, wootz_last_error(), __FILE__, line); }

static wootz_value apply(wootz_graph *graph, const char *name, size_t count, const wootz_value *inputs) {
    wootz_operation *operation;
    wootz_value output;
    OK(wootz_operation_create(name, NULL, &operation));
    OK(wootz_graph_apply(graph, NULL, operation, count, inputs, 1, &output));
    wootz_operation_destroy(operation);
    return output;
}

int main(void) {
    float x[] = {1, -2, 3, 0}, y[4];
    const size_t square[] = {2, 2};
    const wootz_view on_host = {x, WOOTZ_F32, 2, square, NULL, WOOTZ_VIEW_ON_HOST};
    wootz_stream *stream;
    wootz_tensor *matrix, *product, *sorted;
    wootz_view views[2], output;
    OK(wootz_stream_create(SAMPLE_DEVICE, NULL, &stream));
    OK(wootz_tensor_copy(stream, &on_host, &matrix));
    OK(wootz_tensor_create(stream, WOOTZ_F32, 2, square, &product));
    OK(wootz_tensor_view(matrix, &views[0]));
    OK(wootz_tensor_view(product, &output));

    views[1] = views[0];
    OK(wootz_einsum(stream, "ik,jk->ij", 2, views, &output, &(wootz_scalar){2, 0}, NULL));
    OK(wootz_tensor_read(product, y, sizeof y));
    EXPECT(y[0] == 10 && y[1] == 6 && y[2] == 6 && y[3] == 18);

    wootz_operation *sort;
    OK(wootz_operation_create("array.sort", "{\"axis\": 0, \"descending\": true}", &sort));
    OK(wootz_operation_run(sort, stream, 1, views, 1, &sorted));
    OK(wootz_tensor_read(sorted, y, sizeof y));
    EXPECT(y[0] == 3 && y[1] == 0 && y[2] == 1 && y[3] == -2);

    /* relu(x w + x), where w is x again, runs as one kernel. */
    wootz_graph *graph;
    wootz_program *program;
    wootz_value values[2];
    const char *explanation;
    OK(wootz_graph_create(&graph));
    OK(wootz_graph_input(graph, "x", &on_host, &values[0]));
    OK(wootz_graph_constant(graph, "w", &on_host, &values[1]));
    values[1] = apply(graph, "nn.matmul", 2, values);
    values[1] = apply(graph, "add", 2, values);
    OK(wootz_graph_output(graph, "y", apply(graph, "relu", 1, &values[1])));
    OK(wootz_graph_compile(graph, stream, NULL, &program));
    OK(wootz_program_explain(program, stream, 0, NULL, &explanation));
    EXPECT(strstr(explanation, "kernels: 1") != NULL);
    OK(wootz_program_run_into(program, stream, 1, &on_host, 1, &(wootz_view){y, WOOTZ_F32, 2, square, NULL, WOOTZ_VIEW_ON_HOST}));
    EXPECT(y[0] == 0 && y[1] == 0 && y[2] == 6 && y[3] == 0);

    wootz_stream_destroy(stream), wootz_operation_destroy(sort), wootz_graph_destroy(graph), wootz_program_destroy(program);
    wootz_tensor_destroy(matrix), wootz_tensor_destroy(product), wootz_tensor_destroy(sorted);
    puts("the einsum, the sort and the graph are right");
    return 0;
}
