// oneDNN's forward convolution as a few C functions, for compare.py to call.
//
//     g++ -O2 -shared -fPIC bench/onednn.cpp -ldnnl -o bench/libonednn.so

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <oneapi/dnnl/dnnl.hpp>

using dnnl::memory;

// A tensor of oneDNN's type `type`. Strides are in elements.
struct Tensor {
    void *data;
    int64_t type, rank, shape[6], strides[6];

    memory::dims dims() const { return {shape, shape + rank}; }
    memory::desc desc() const {
        return {dims(), memory::data_type(type), memory::dims(strides, strides + rank)};
    }
};

// The one convolution that has been prepared.
static struct {
    dnnl::engine engine{dnnl::engine::kind::cpu, 0};
    dnnl::stream stream{engine};
    dnnl::convolution_forward convolution;
    std::unordered_map<int, memory> arguments;
} state;

extern "C" const dnnl_version_t *version() { return dnnl_version(); }

// Chooses a kernel and reorders the weights, of shape [groups, k, c, ..], as it likes them.
// Returns the kernel's name, or null if oneDNN refuses.
extern "C" const char *prepare(const Tensor *x, const Tensor *w, const Tensor *y, int64_t stride,
                               int64_t dilation, int64_t padding) try {
    auto each = [&](int64_t value) { return memory::dims(x->rank - 2, value); };
    Tensor weights = *w;
    // Some kernels take only weights that do not mention groups.
    if (weights.shape[0] == 1) {
        weights.rank -= 1;
        std::copy_n(w->shape + 1, weights.rank, weights.shape);
        std::copy_n(w->strides + 1, weights.rank, weights.strides);
    }
    memory::desc any(weights.dims(), memory::data_type(weights.type), memory::format_tag::any);
    dnnl::convolution_forward::primitive_desc chosen(
        state.engine, dnnl::prop_kind::forward_inference, dnnl::algorithm::convolution_direct,
        x->desc(), any, y->desc(), each(stride), each(dilation - 1), each(padding), each(padding));
    memory given(weights.desc(), state.engine, weights.data);
    memory packed(chosen.weights_desc(), state.engine);
    dnnl::reorder(given, packed).execute(state.stream, given, packed);
    state.stream.wait();
    state.convolution = dnnl::convolution_forward(chosen);
    state.arguments = {{DNNL_ARG_SRC, memory(x->desc(), state.engine, x->data)},
                       {DNNL_ARG_WEIGHTS, packed},
                       {DNNL_ARG_DST, memory(y->desc(), state.engine, y->data)}};
    static std::string name;
    name = chosen.impl_info_str();
    return name.c_str();
} catch (const dnnl::error &error) {
    std::fprintf(stderr, "oneDNN: %s\n", error.what());
    return nullptr;
}

extern "C" void run() {
    state.convolution.execute(state.stream, state.arguments);
    state.stream.wait();
}
