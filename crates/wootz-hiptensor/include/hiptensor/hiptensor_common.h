/* What hipTensor's 1.x and 2.x interfaces share. Include hiptensor.h or hiptensor.hpp instead. */
#ifndef WOOTZ_HIPTENSOR_COMMON_H
#define WOOTZ_HIPTENSOR_COMMON_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__HIP__) || defined(__HIP_PLATFORM_AMD__) || defined(__HIP_PLATFORM_NVIDIA__)
#include <hip/hip_runtime_api.h>
#define WOOTZ_HAS_HIP 1
#elif !defined(WOOTZ_HIP_STREAM)
#define WOOTZ_HIP_STREAM 1
/* Without HIP, this takes a cudaStream_t too. Work on the host has no stream. */
typedef void *hipStream_t;
#endif

/* The log at HIPTENSOR_LOG_LEVEL_ERROR tells the cause of each failure. */
typedef enum hiptensorStatus_t {
    HIPTENSOR_STATUS_SUCCESS = 0,
    HIPTENSOR_STATUS_NOT_INITIALIZED = 1,
    HIPTENSOR_STATUS_ALLOC_FAILED = 3,
    HIPTENSOR_STATUS_INVALID_VALUE = 7,
    HIPTENSOR_STATUS_ARCH_MISMATCH = 8,
    HIPTENSOR_STATUS_EXECUTION_FAILED = 13,
    HIPTENSOR_STATUS_INTERNAL_ERROR = 14,
    HIPTENSOR_STATUS_NOT_SUPPORTED = 15,
    HIPTENSOR_STATUS_CK_ERROR = 17,
    HIPTENSOR_STATUS_HIP_ERROR = 18,
    HIPTENSOR_STATUS_INSUFFICIENT_WORKSPACE = 19,
    HIPTENSOR_STATUS_INSUFFICIENT_DRIVER = 20,
    HIPTENSOR_STATUS_IO_ERROR = 21
} hiptensorStatus_t;

/* ADD, MUL, MAX and MIN join or fold. The others apply to an input's elements. */
typedef enum hiptensorOperator_t {
    HIPTENSOR_OP_IDENTITY = 1,
    HIPTENSOR_OP_SQRT = 2,
    HIPTENSOR_OP_RELU = 8,
    HIPTENSOR_OP_CONJ = 9,
    HIPTENSOR_OP_RCP = 10,
    HIPTENSOR_OP_SIGMOID = 11,
    HIPTENSOR_OP_TANH = 12,
    HIPTENSOR_OP_EXP = 22,
    HIPTENSOR_OP_LOG = 23,
    HIPTENSOR_OP_ABS = 24,
    HIPTENSOR_OP_NEG = 25,
    HIPTENSOR_OP_SIN = 26,
    HIPTENSOR_OP_COS = 27,
    HIPTENSOR_OP_TAN = 28,
    HIPTENSOR_OP_SINH = 29,
    HIPTENSOR_OP_COSH = 30,
    HIPTENSOR_OP_ASIN = 31,
    HIPTENSOR_OP_ACOS = 32,
    HIPTENSOR_OP_ATAN = 33,
    HIPTENSOR_OP_ASINH = 34,
    HIPTENSOR_OP_ACOSH = 35,
    HIPTENSOR_OP_ATANH = 36,
    HIPTENSOR_OP_CEIL = 37,
    HIPTENSOR_OP_FLOOR = 38,
    HIPTENSOR_OP_ADD = 3,
    HIPTENSOR_OP_MUL = 5,
    HIPTENSOR_OP_MAX = 6,
    HIPTENSOR_OP_MIN = 7,
    HIPTENSOR_OP_UNKNOWN = 126
} hiptensorOperator_t;

typedef enum hiptensorAlgo_t {
    HIPTENSOR_ALGO_DEFAULT = -1, /* the cost model chooses */
    HIPTENSOR_ALGO_DEFAULT_PATIENT = -6, /* the candidates are timed */
    HIPTENSOR_ALGO_ACTOR_CRITIC = -8 /* as DEFAULT */
} hiptensorAlgo_t;

typedef enum hiptensorLogLevel_t {
    HIPTENSOR_LOG_LEVEL_OFF = 0,
    HIPTENSOR_LOG_LEVEL_ERROR = 1,
    HIPTENSOR_LOG_LEVEL_PERF_TRACE = 2, /* the kernels of each run */
    HIPTENSOR_LOG_LEVEL_PERF_HINT = 4, /* a workspace that would help */
    HIPTENSOR_LOG_LEVEL_HEURISTICS_TRACE = 8, /* the kernels of each new plan */
    HIPTENSOR_LOG_LEVEL_API_TRACE = 16 /* each call */
} hiptensorLogLevel_t;

typedef void (*hiptensorLoggerCallback_t)(int32_t level, const char *function, const char *message);

#ifdef __cplusplus
extern "C" {
#endif

/* The name of the enumerator. */
const char *hiptensorGetErrorString(hiptensorStatus_t status);
/* Of the interface: major * 1000000 + minor * 1000 + patch. */
size_t hiptensorGetVersion(void);
/* -1 if there is no HIP runtime. */
int hiptensorGetHiprtVersion(void);

/* The process has one log, which starts with no level and goes to stdout. A callback gets each
 * line too. A level is one bit of the mask, and not a threshold. */
hiptensorStatus_t hiptensorLoggerSetCallback(hiptensorLoggerCallback_t callback);
hiptensorStatus_t hiptensorLoggerSetFile(FILE *file);
hiptensorStatus_t hiptensorLoggerOpenFile(const char *path);
hiptensorStatus_t hiptensorLoggerSetLevel(hiptensorLogLevel_t level);
hiptensorStatus_t hiptensorLoggerSetMask(int32_t mask);
/* For the rest of the process's life. */
hiptensorStatus_t hiptensorLoggerForceDisable(void);

#ifdef __cplusplus
}
#endif

/* Each ends the program if its call fails. */
#define WOOTZ_EXIT_ON_FAILURE(type, call, describe) \
    do { \
        type wootz_outcome = (call); \
        if (wootz_outcome != 0) { \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, describe(wootz_outcome)); \
            exit(EXIT_FAILURE); \
        } \
    } while (0)
#ifndef CHECK_HIPTENSOR_ERROR
#define CHECK_HIPTENSOR_ERROR(call) WOOTZ_EXIT_ON_FAILURE(hiptensorStatus_t, call, hiptensorGetErrorString)
#endif
#ifndef CHECK_HIP_ERROR
#define CHECK_HIP_ERROR(call) WOOTZ_EXIT_ON_FAILURE(hipError_t, call, hipGetErrorString)
#endif

#endif
