/* hipTensor's 2.x interface, as wootz provides it.
 *
 * A call runs where its operands are: on an AMD GPU, an NVIDIA GPU or the host. They must all be in
 * one place, and pinned or managed memory counts as its GPU's. Scalars are on the host, in the compute
 * type. Below, X' is X with its unary operator applied.
 */
#ifndef WOOTZ_HIPTENSOR_H
#define WOOTZ_HIPTENSOR_H

#include "hiptensor-version.h"
#include "hiptensor_types.h"

#ifdef __cplusplus
extern "C" {
#endif

hiptensorStatus_t hiptensorCreate(hiptensorHandle_t *handle);
hiptensorStatus_t hiptensorDestroy(hiptensorHandle_t handle);

/* The plan cache holds the winners of tuning, 128 at first. Its file is one of wootz's tuning files. */
hiptensorStatus_t hiptensorHandleResizePlanCache(hiptensorHandle_t handle, uint32_t entries);
hiptensorStatus_t hiptensorHandleWritePlanCacheToFile(hiptensorHandle_t handle, const char *path);
hiptensorStatus_t hiptensorHandleReadPlanCacheFromFile(
    hiptensorHandle_t handle, const char *path, uint32_t *linesRead);
/* These do nothing, since compiled kernels are always kept on disk. */
hiptensorStatus_t hiptensorWriteKernelCacheToFile(hiptensorHandle_t handle, const char *path);
hiptensorStatus_t hiptensorReadKernelCacheFromFile(hiptensorHandle_t handle, const char *path);

/* Strides count elements. Null ones mean packed with the first mode fastest, or with the last if
 * HIPTENSOR_DEFAULT_STRIDES_COL_MAJOR is OFF. The alignment is not used. */
hiptensorStatus_t hiptensorCreateTensorDescriptor(
    hiptensorHandle_t handle, hiptensorTensorDescriptor_t *descriptor, uint32_t rank,
    const int64_t *lengths, const int64_t *strides, hiptensorDataType_t type, uint32_t alignment);
hiptensorStatus_t hiptensorDestroyTensorDescriptor(hiptensorTensorDescriptor_t descriptor);

/* D = alpha A' B' + beta C'. A mode that D lacks is summed over, and one that all have is a batch.
 * With a null descC there is no last term. */
hiptensorStatus_t hiptensorCreateContraction(
    hiptensorHandle_t handle, hiptensorOperationDescriptor_t *operation,
    hiptensorTensorDescriptor_t descA, const int32_t *modesA, hiptensorOperator_t opA,
    hiptensorTensorDescriptor_t descB, const int32_t *modesB, hiptensorOperator_t opB,
    hiptensorTensorDescriptor_t descC, const int32_t *modesC, hiptensorOperator_t opC,
    hiptensorTensorDescriptor_t descD, const int32_t *modesD, hiptensorComputeDescriptor_t compute);
/* E = alpha A' B' C' + beta D', in the same way. */
hiptensorStatus_t hiptensorCreateContractionTrinary(
    hiptensorHandle_t handle, hiptensorOperationDescriptor_t *operation,
    hiptensorTensorDescriptor_t descA, const int32_t *modesA, hiptensorOperator_t opA,
    hiptensorTensorDescriptor_t descB, const int32_t *modesB, hiptensorOperator_t opB,
    hiptensorTensorDescriptor_t descC, const int32_t *modesC, hiptensorOperator_t opC,
    hiptensorTensorDescriptor_t descD, const int32_t *modesD, hiptensorOperator_t opD,
    hiptensorTensorDescriptor_t descE, const int32_t *modesE, hiptensorComputeDescriptor_t compute);
/* D = alpha fold(A') + beta C', over the modes that D lacks. */
hiptensorStatus_t hiptensorCreateReduction(
    hiptensorHandle_t handle, hiptensorOperationDescriptor_t *operation,
    hiptensorTensorDescriptor_t descA, const int32_t *modesA, hiptensorOperator_t opA,
    hiptensorTensorDescriptor_t descC, const int32_t *modesC, hiptensorOperator_t opC,
    hiptensorTensorDescriptor_t descD, const int32_t *modesD, hiptensorOperator_t fold,
    hiptensorComputeDescriptor_t compute);
/* B = alpha A'. Here and below, an input is broadcast along the modes that it lacks. */
hiptensorStatus_t hiptensorCreatePermutation(
    hiptensorHandle_t handle, hiptensorOperationDescriptor_t *operation,
    hiptensorTensorDescriptor_t descA, const int32_t *modesA, hiptensorOperator_t opA,
    hiptensorTensorDescriptor_t descB, const int32_t *modesB, hiptensorComputeDescriptor_t compute);
/* D = opAC(alpha A', gamma C') */
hiptensorStatus_t hiptensorCreateElementwiseBinary(
    hiptensorHandle_t handle, hiptensorOperationDescriptor_t *operation,
    hiptensorTensorDescriptor_t descA, const int32_t *modesA, hiptensorOperator_t opA,
    hiptensorTensorDescriptor_t descC, const int32_t *modesC, hiptensorOperator_t opC,
    hiptensorTensorDescriptor_t descD, const int32_t *modesD, hiptensorOperator_t opAC,
    hiptensorComputeDescriptor_t compute);
/* D = opABC(opAB(alpha A', beta B'), gamma C') */
hiptensorStatus_t hiptensorCreateElementwiseTrinary(
    hiptensorHandle_t handle, hiptensorOperationDescriptor_t *operation,
    hiptensorTensorDescriptor_t descA, const int32_t *modesA, hiptensorOperator_t opA,
    hiptensorTensorDescriptor_t descB, const int32_t *modesB, hiptensorOperator_t opB,
    hiptensorTensorDescriptor_t descC, const int32_t *modesC, hiptensorOperator_t opC,
    hiptensorTensorDescriptor_t descD, const int32_t *modesD, hiptensorOperator_t opAB,
    hiptensorOperator_t opABC, hiptensorComputeDescriptor_t compute);

hiptensorStatus_t hiptensorOperationDescriptorSetAttribute(
    hiptensorHandle_t handle, hiptensorOperationDescriptor_t operation,
    hiptensorOperationDescriptorAttribute_t attribute, const void *value, size_t bytes);
hiptensorStatus_t hiptensorOperationDescriptorGetAttribute(
    hiptensorHandle_t handle, hiptensorOperationDescriptor_t operation,
    hiptensorOperationDescriptorAttribute_t attribute, void *value, size_t bytes);
hiptensorStatus_t hiptensorDestroyOperationDescriptor(hiptensorOperationDescriptor_t operation);

hiptensorStatus_t hiptensorCreatePlanPreference(
    hiptensorHandle_t handle, hiptensorPlanPreference_t *preference, hiptensorAlgo_t algorithm,
    hiptensorJitMode_t jit);
hiptensorStatus_t hiptensorPlanPreferenceSetAttribute(
    hiptensorHandle_t handle, hiptensorPlanPreference_t preference,
    hiptensorPlanPreferenceAttribute_t attribute, const void *value, size_t bytes);
hiptensorStatus_t hiptensorDestroyPlanPreference(hiptensorPlanPreference_t preference);

/* Sizes are for the thread's current GPU, or else the host. A preference may be null. */
hiptensorStatus_t hiptensorEstimateWorkspaceSize(
    hiptensorHandle_t handle, hiptensorOperationDescriptor_t operation,
    hiptensorPlanPreference_t preference, hiptensorWorksizePreference_t size, uint64_t *bytes);
hiptensorStatus_t hiptensorCreatePlan(
    hiptensorHandle_t handle, hiptensorPlan_t *plan, hiptensorOperationDescriptor_t operation,
    hiptensorPlanPreference_t preference, uint64_t workspaceLimit);
hiptensorStatus_t hiptensorPlanGetAttribute(
    hiptensorHandle_t handle, hiptensorPlan_t plan, hiptensorPlanAttribute_t attribute, void *value,
    size_t bytes);
hiptensorStatus_t hiptensorDestroyPlan(hiptensorPlan_t plan);

/* An input whose scalar is 0 is not read, and may be null. The output may be the very same elements as
 * an addend or an element-wise input, and else overlaps none. A run that lacks a workspace allocates one. */
hiptensorStatus_t hiptensorContract(
    hiptensorHandle_t handle, hiptensorPlan_t plan, const void *alpha, const void *A, const void *B,
    const void *beta, const void *C, void *D, void *workspace, uint64_t workspaceBytes,
    hipStream_t stream);
hiptensorStatus_t hiptensorContractTrinary(
    hiptensorHandle_t handle, hiptensorPlan_t plan, const void *alpha, const void *A, const void *B,
    const void *C, const void *beta, const void *D, void *E, void *workspace, uint64_t workspaceBytes,
    hipStream_t stream);
hiptensorStatus_t hiptensorReduce(
    hiptensorHandle_t handle, hiptensorPlan_t plan, const void *alpha, const void *A, const void *beta,
    const void *C, void *D, void *workspace, uint64_t workspaceBytes, hipStream_t stream);
hiptensorStatus_t hiptensorPermute(
    hiptensorHandle_t handle, hiptensorPlan_t plan, const void *alpha, const void *A, void *B,
    hipStream_t stream);
hiptensorStatus_t hiptensorElementwiseBinaryExecute(
    hiptensorHandle_t handle, hiptensorPlan_t plan, const void *alpha, const void *A, const void *gamma,
    const void *C, void *D, hipStream_t stream);
hiptensorStatus_t hiptensorElementwiseTrinaryExecute(
    hiptensorHandle_t handle, hiptensorPlan_t plan, const void *alpha, const void *A, const void *beta,
    const void *B, const void *gamma, const void *C, void *D, hipStream_t stream);

#ifdef __cplusplus
}
#endif
#endif
