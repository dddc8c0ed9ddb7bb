// The types of hipTensor's 1.x interface. A descriptor is a value that its caller owns.
#ifndef WOOTZ_HIPTENSOR_1_TYPES_HPP
#define WOOTZ_HIPTENSOR_1_TYPES_HPP

#include <memory>
#include <vector>

#include "../../hiptensor/hiptensor_common.h"

#ifdef WOOTZ_HAS_HIP
#include <hip/library_types.h>
#else
typedef enum hipDataType {
    HIP_R_32F = 0,
    HIP_R_64F = 1,
    HIP_R_16F = 2,
    HIP_C_32F = 4,
    HIP_C_64F = 5,
    HIP_R_16BF = 14
} hipDataType;
#endif

typedef enum hiptensorComputeType_t {
    HIPTENSOR_COMPUTE_NONE = 0,
    HIPTENSOR_COMPUTE_16F = 1,
    HIPTENSOR_COMPUTE_32F = 4,
    HIPTENSOR_COMPUTE_64F = 16,
    HIPTENSOR_COMPUTE_16BF = 1024,
    HIPTENSOR_COMPUTE_C32F = 2048,
    HIPTENSOR_COMPUTE_C64F = 4096,
    HIPTENSOR_COMPUTE_8U = 64,
    HIPTENSOR_COMPUTE_32U = 128,
    HIPTENSOR_COMPUTE_8I = 256,
    HIPTENSOR_COMPUTE_32I = 512
} hiptensorComputeType_t;

typedef enum hiptensorWorksizePreference_t {
    HIPTENSOR_WORKSPACE_MIN = 1,
    HIPTENSOR_WORKSPACE_RECOMMENDED = 2,
    HIPTENSOR_WORKSPACE_MAX = 3
} hiptensorWorksizePreference_t;

struct hiptensorHandle_t;

struct hiptensorTensorDescriptor_t {
    hipDataType mType = HIP_R_32F;
    std::vector<std::size_t> mLengths;
    // Empty for the default ones.
    std::vector<std::size_t> mStrides;
    hiptensorOperator_t mUnaryOp = HIPTENSOR_OP_IDENTITY;
};

struct hiptensorContractionDescriptor_t {
    std::shared_ptr<void> operation;
};

struct hiptensorContractionFind_t {
    hiptensorAlgo_t mSelectionAlgorithm = HIPTENSOR_ALGO_DEFAULT;
};

struct hiptensorContractionPlan_t {
    std::shared_ptr<void> plan;
};

#endif
