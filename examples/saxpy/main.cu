// Runs saxpy.cu as a program of its own, through the CUDA or the HIP runtime.
#ifdef __HIP__
#include <hip/hip_runtime.h>
#define GPU(name) hip##name
#else
#define GPU(name) cuda##name
#endif

#include <cstdio>
#include <cstdlib>
#include <vector>

#include "saxpy.cu"

static void check(GPU(Error_t) status) {
    if (status == GPU(Success)) return;
    std::fprintf(stderr, "%s\n", GPU(GetErrorString)(status));
    std::exit(EXIT_FAILURE);
}

int main() {
    const int len = 1000003;
    std::vector<float> host(len);
    for (int i = 0; i < len; ++i) host[i] = i;
    float *x, *y;
    for (float** array : {&x, &y}) {
        check(GPU(Malloc)(array, len * sizeof(float)));
        check(GPU(Memcpy)(*array, host.data(), len * sizeof(float), GPU(MemcpyHostToDevice)));
    }
    saxpy<<<(len + TILE - 1) / TILE, THREADS>>>(len, 2.0f, x, y);
    check(GPU(GetLastError)());
    check(GPU(Memcpy)(host.data(), y, len * sizeof(float), GPU(MemcpyDeviceToHost)));
    for (int i = 0; i < len; ++i) {
        if (host[i] == 3.0f * i) continue;
        std::fprintf(stderr, "element %d is %g\n", i, host[i]);
        return EXIT_FAILURE;
    }
    std::printf("saxpy of %d elements is right\n", len);
}
