/* What the samples share: memory on the host or on a GPU, and checks.
 *
 * Define SAMPLE_CUDA or SAMPLE_HIP, and link that runtime, to put the operands on a GPU.
 */
#ifndef SAMPLE_H
#define SAMPLE_H

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if defined(SAMPLE_CUDA)
#include <cuda_runtime_api.h>
#define GPU(name) cuda##name
#define SAMPLE_DEVICE "cuda:0"
#elif defined(SAMPLE_HIP)
#include <hip/hip_runtime_api.h>
#define GPU(name) hip##name
#define SAMPLE_DEVICE "hip:0"
#else
#define SAMPLE_DEVICE "cpu"
#endif

#define EXPECT(condition) expect((condition), #condition, __FILE__, __LINE__)

static inline void expect(int holds, const char *what, const char *file, int line) {
    if (holds) return;
    fprintf(stderr, "%s:%d: expected %s\n", file, line, what);
    exit(EXIT_FAILURE);
}

/* Memory for an operand, with a copy of `from` unless that is null. */
static inline void *upload(const void *from, size_t bytes) {
    void *to = NULL;
    if (bytes == 0) return to;
#ifdef GPU
    EXPECT(GPU(Malloc)(&to, bytes) == 0);
    if (from) EXPECT(GPU(Memcpy)(to, from, bytes, GPU(MemcpyHostToDevice)) == 0);
#else
    EXPECT((to = malloc(bytes)) != NULL);
    if (from) memcpy(to, from, bytes);
#endif
    return to;
}

static inline void download(void *to, const void *from, size_t bytes) {
#ifdef GPU
    EXPECT(GPU(Memcpy)(to, from, bytes, GPU(MemcpyDeviceToHost)) == 0);
#else
    memcpy(to, from, bytes);
#endif
}

static inline void release(void *memory) {
#ifdef GPU
    EXPECT(GPU(Free)(memory) == 0);
#else
    free(memory);
#endif
}

/* Small whole numbers, whose sums are exact in any order and in every precision. */
static inline void fill(float *values, size_t bytes) {
    for (size_t at = 0; at < bytes / sizeof(float); at++) values[at] = (float)(rand() % 7 - 3);
}

#endif
