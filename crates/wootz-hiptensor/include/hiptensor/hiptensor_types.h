/* The types of hipTensor's 2.x interface, as wootz provides it. */
#ifndef WOOTZ_HIPTENSOR_TYPES_H
#define WOOTZ_HIPTENSOR_TYPES_H

#include "hiptensor_common.h"

/* Each owns what it needs, so they may be destroyed in any order. */
typedef struct hiptensorHandle *hiptensorHandle_t;
typedef struct hiptensorTensorDescriptor *hiptensorTensorDescriptor_t;
typedef struct hiptensorOperationDescriptor *hiptensorOperationDescriptor_t;
typedef struct hiptensorPlanPreference *hiptensorPlanPreference_t;
typedef struct hiptensorPlan *hiptensorPlan_t;

/* A tensor may have R_16F, R_16BF, R_32F, R_64F, C_32F or C_64F, in any mixture. */
typedef enum hiptensorDataType_t {
    HIPTENSOR_R_32F = 0,
    HIPTENSOR_R_64F = 1,
    HIPTENSOR_R_16F = 2,
    HIPTENSOR_R_8I = 3,
    HIPTENSOR_C_32F = 4,
    HIPTENSOR_C_64F = 5,
    HIPTENSOR_C_16F = 6,
    HIPTENSOR_C_8I = 7,
    HIPTENSOR_R_8U = 8,
    HIPTENSOR_C_8U = 9,
    HIPTENSOR_R_32I = 10,
    HIPTENSOR_C_32I = 11,
    HIPTENSOR_R_32U = 12,
    HIPTENSOR_C_32U = 13,
    HIPTENSOR_R_16BF = 14,
    HIPTENSOR_C_16BF = 15,
    HIPTENSOR_R_4I = 16,
    HIPTENSOR_C_4I = 17,
    HIPTENSOR_R_4U = 18,
    HIPTENSOR_C_4U = 19,
    HIPTENSOR_R_16I = 20,
    HIPTENSOR_C_16I = 21,
    HIPTENSOR_R_16U = 22,
    HIPTENSOR_C_16U = 23,
    HIPTENSOR_R_64I = 24,
    HIPTENSOR_C_64I = 25,
    HIPTENSOR_R_64U = 26,
    HIPTENSOR_C_64U = 27
} hiptensorDataType_t;

/* The least precision, and the type of the scalars: with 16F they have 2 bytes. No integer one is supported. */
typedef enum hiptensorComputeDescriptor_t {
    HIPTENSOR_COMPUTE_DESC_NONE = 0,
    HIPTENSOR_COMPUTE_DESC_16F = 1,
    HIPTENSOR_COMPUTE_DESC_32F = 4,
    HIPTENSOR_COMPUTE_DESC_64F = 16,
    HIPTENSOR_COMPUTE_DESC_16BF = 1024,
    HIPTENSOR_COMPUTE_DESC_C32F = 2048,
    HIPTENSOR_COMPUTE_DESC_C64F = 4096,
    HIPTENSOR_COMPUTE_DESC_8U = 64,
    HIPTENSOR_COMPUTE_DESC_32U = 128,
    HIPTENSOR_COMPUTE_DESC_8I = 256,
    HIPTENSOR_COMPUTE_DESC_32I = 512
} hiptensorComputeDescriptor_t;

typedef enum hiptensorWorksizePreference_t {
    HIPTENSOR_WORKSPACE_MIN = 1,
    HIPTENSOR_WORKSPACE_DEFAULT = 2,
    HIPTENSOR_WORKSPACE_MAX = 3 /* as DEFAULT */
} hiptensorWorksizePreference_t;

typedef enum hiptensorOperationDescriptorAttribute_t {
    HIPTENSOR_OPERATION_DESCRIPTOR_TAG = 0, /* uint32_t */
    HIPTENSOR_OPERATION_DESCRIPTOR_SCALAR_TYPE = 1, /* hiptensorDataType_t */
    HIPTENSOR_OPERATION_DESCRIPTOR_FLOPS = 2, /* float */
    HIPTENSOR_OPERATION_DESCRIPTOR_MOVED_BYTES = 3, /* float */
    HIPTENSOR_OPERATION_DESCRIPTOR_PADDING_LEFT = 4, /* a uint32_t for each mode of the output; only zeros */
    HIPTENSOR_OPERATION_DESCRIPTOR_PADDING_RIGHT = 5, /* the same */
    HIPTENSOR_OPERATION_DESCRIPTOR_PADDING_VALUE = 6 /* one element of the output */
} hiptensorOperationDescriptorAttribute_t;

/* Each has 4 bytes. */
typedef enum hiptensorPlanPreferenceAttribute_t {
    HIPTENSOR_PLAN_PREFERENCE_AUTOTUNE_MODE = 0,
    HIPTENSOR_PLAN_PREFERENCE_CACHE_MODE = 1,
    HIPTENSOR_PLAN_PREFERENCE_INCREMENTAL_COUNT = 2, /* has no effect */
    HIPTENSOR_PLAN_PREFERENCE_ALGO = 3,
    HIPTENSOR_PLAN_PREFERENCE_KERNEL_RANK = 4, /* has no effect */
    HIPTENSOR_PLAN_PREFERENCE_JIT = 5
} hiptensorPlanPreferenceAttribute_t;

typedef enum hiptensorPlanAttribute_t {
    HIPTENSOR_PLAN_REQUIRED_WORKSPACE = 0 /* uint64_t */
} hiptensorPlanAttribute_t;

typedef enum hiptensorAutotuneMode_t {
    HIPTENSOR_AUTOTUNE_MODE_NONE = 0,
    HIPTENSOR_AUTOTUNE_MODE_INCREMENTAL = 1 /* the candidates are timed when the plan is made */
} hiptensorAutotuneMode_t;

typedef enum hiptensorCacheMode_t {
    HIPTENSOR_CACHE_MODE_NONE = 0,
    HIPTENSOR_CACHE_MODE_PEDANTIC = 1
} hiptensorCacheMode_t;

/* GPU kernels are compiled at their first use with either. */
typedef enum hiptensorJitMode_t {
    HIPTENSOR_JIT_MODE_NONE = 0,
    HIPTENSOR_JIT_MODE_DEFAULT = 1
} hiptensorJitMode_t;

#endif
