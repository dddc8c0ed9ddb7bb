/* The handle, the descriptors and the convolutions of MIOpen's interface, as wootz provides them.
 *
 * A call runs where its operands are: on an AMD GPU, an NVIDIA GPU or the host. They must all be in
 * one place. Set WOOTZ_LOG=error to see the cause of each failure.
 */
#ifndef WOOTZ_MIOPEN_H
#define WOOTZ_MIOPEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "version.h"

#if defined(__HIP__) || defined(__HIP_PLATFORM_AMD__) || defined(__HIP_PLATFORM_NVIDIA__)
#include <hip/hip_runtime_api.h>
typedef hipStream_t miopenAcceleratorQueue_t;
#else
/* Without HIP, this takes a cudaStream_t too. Work on the host has no stream. */
typedef void *miopenAcceleratorQueue_t;
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef struct miopenHandle *miopenHandle_t;
typedef struct miopenTensorDescriptor *miopenTensorDescriptor_t;
typedef struct miopenConvolutionDescriptor *miopenConvolutionDescriptor_t;

typedef enum {
    miopenStatusSuccess = 0,
    miopenStatusNotInitialized = 1,
    miopenStatusInvalidValue = 2,
    miopenStatusBadParm = 3,
    miopenStatusAllocFailed = 4,
    miopenStatusInternalError = 5,
    miopenStatusNotImplemented = 6,
    miopenStatusUnknownError = 7,
    miopenStatusUnsupportedOp = 8,
    miopenStatusGpuOperationsSkipped = 9,
    miopenStatusVersionMismatch = 10
} miopenStatus_t;

/* Int8 goes only forward, into Int32 or Float. The 8-bit floats are not supported. */
typedef enum {
    miopenHalf = 0,
    miopenFloat = 1,
    miopenInt32 = 2,
    miopenInt8 = 3,
    miopenBFloat16 = 5,
    miopenDouble = 6,
    miopenFloat8 = 7,
    miopenBFloat8 = 8,
    miopenInt64 = 9
} miopenDataType_t;

/* Those with vectors of channels are not supported. */
typedef enum {
    miopenTensorNCHW = 0,
    miopenTensorNHWC = 1,
    miopenTensorCHWN = 2,
    miopenTensorNCHWc4 = 3,
    miopenTensorNCHWc8 = 4,
    miopenTensorCHWNc4 = 5,
    miopenTensorCHWNc8 = 6,
    miopenTensorNCDHW = 7,
    miopenTensorNDHWC = 8
} miopenTensorLayout_t;

/* The last two are the first: the count of groups decides. */
typedef enum {
    miopenConvolution = 0,
    miopenTranspose = 1,
    miopenGroupConv = 2,
    miopenDepthwise = 3
} miopenConvolutionMode_t;

/* They change nothing: every result is repeatable. */
typedef enum {
    MIOPEN_CONVOLUTION_ATTRIB_FP16_ALT_IMPL = 0,
    MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC = 1,
    MIOPEN_CONVOLUTION_ATTRIB_FP8_ROUNDING_MODE = 2
} miopenConvolutionAttrib_t;

/* wootz reports ImplicitGEMM, takes any, and chooses the kernels itself. */
typedef enum {
    miopenConvolutionAlgoGEMM = 0,
    miopenConvolutionAlgoDirect = 1,
    miopenConvolutionAlgoFFT = 2,
    miopenConvolutionAlgoWinograd = 3,
    miopenConvolutionAlgoImplicitGEMM = 5
} miopenConvAlgorithm_t;

typedef enum {
    miopenConvolutionFwdAlgoGEMM = 0,
    miopenConvolutionFwdAlgoDirect = 1,
    miopenConvolutionFwdAlgoFFT = 2,
    miopenConvolutionFwdAlgoWinograd = 3,
    miopenConvolutionFwdAlgoImplicitGEMM = 5
} miopenConvFwdAlgorithm_t;

typedef enum {
    miopenConvolutionBwdDataAlgoGEMM = 0,
    miopenConvolutionBwdDataAlgoDirect = 1,
    miopenConvolutionBwdDataAlgoFFT = 2,
    miopenConvolutionBwdDataAlgoWinograd = 3,
    miopenConvolutionBwdDataAlgoImplicitGEMM = 5
} miopenConvBwdDataAlgorithm_t;

typedef enum {
    miopenConvolutionBwdWeightsAlgoGEMM = 0,
    miopenConvolutionBwdWeightsAlgoDirect = 1,
    miopenConvolutionBwdWeightsAlgoWinograd = 3,
    miopenConvolutionBwdWeightsAlgoImplicitGEMM = 5
} miopenConvBwdWeightsAlgorithm_t;

typedef struct {
    union {
        miopenConvFwdAlgorithm_t fwd_algo;
        miopenConvBwdWeightsAlgorithm_t bwd_weights_algo;
        miopenConvBwdDataAlgorithm_t bwd_data_algo;
    };
    float time;    /* in milliseconds */
    size_t memory; /* the bytes of workspace */
} miopenConvAlgoPerf_t;

typedef struct {
    float time; /* -1, since nothing is run */
    size_t workspace_size;
    uint64_t solution_id;
    miopenConvAlgorithm_t algorithm;
} miopenConvSolution_t;

const char *miopenGetErrorString(miopenStatus_t status);
miopenStatus_t miopenGetVersion(size_t *major, size_t *minor, size_t *patch);

/* One thread uses a handle at a time. */
miopenStatus_t miopenCreate(miopenHandle_t *handle);
miopenStatus_t miopenCreateWithStream(miopenHandle_t *handle, miopenAcceleratorQueue_t stream);
miopenStatus_t miopenDestroy(miopenHandle_t handle);
miopenStatus_t miopenSetStream(miopenHandle_t handle, miopenAcceleratorQueue_t stream);
miopenStatus_t miopenGetStream(miopenHandle_t handle, miopenAcceleratorQueue_t *stream);
/* While it is on, each run is waited for, and its time in milliseconds is kept. */
miopenStatus_t miopenEnableProfiling(miopenHandle_t handle, bool enable);
miopenStatus_t miopenGetKernelTime(miopenHandle_t handle, float *time);

/* Axes are listed as N, C and space, and a filter's as K, C / groups and space, whatever the layout.
 * Null strides mean packed with the last axis fastest. */
miopenStatus_t miopenCreateTensorDescriptor(miopenTensorDescriptor_t *tensor);
miopenStatus_t miopenDestroyTensorDescriptor(miopenTensorDescriptor_t tensor);
miopenStatus_t miopenSetTensorDescriptor(
    miopenTensorDescriptor_t tensor, miopenDataType_t type, int rank, const int *lengths,
    const int *strides);
miopenStatus_t miopenSetTensorDescriptorV2(
    miopenTensorDescriptor_t tensor, miopenDataType_t type, int rank, const size_t *lengths,
    const size_t *strides);
miopenStatus_t miopenSet4dTensorDescriptor(
    miopenTensorDescriptor_t tensor, miopenDataType_t type, int n, int c, int h, int w);
miopenStatus_t miopenSet4dTensorDescriptorEx(
    miopenTensorDescriptor_t tensor, miopenDataType_t type, int n, int c, int h, int w, int nStride,
    int cStride, int hStride, int wStride);
miopenStatus_t miopenSetNdTensorDescriptorWithLayout(
    miopenTensorDescriptor_t tensor, miopenDataType_t type, miopenTensorLayout_t layout,
    const int *lengths, int rank);
miopenStatus_t miopenGetTensorDescriptorSize(miopenTensorDescriptor_t tensor, int *rank);
miopenStatus_t miopenGetTensorDescriptor(
    miopenTensorDescriptor_t tensor, miopenDataType_t *type, int *lengths, int *strides);
miopenStatus_t miopenGet4dTensorDescriptor(
    miopenTensorDescriptor_t tensor, miopenDataType_t *type, int *n, int *c, int *h, int *w,
    int *nStride, int *cStride, int *hStride, int *wStride);
miopenStatus_t miopenGetTensorNumBytes(miopenTensorDescriptor_t tensor, size_t *bytes);

/* Padding is on both sides, and a dilation of 1 is dense. Each Init call starts with one group. */
miopenStatus_t miopenCreateConvolutionDescriptor(miopenConvolutionDescriptor_t *convolution);
miopenStatus_t miopenDestroyConvolutionDescriptor(miopenConvolutionDescriptor_t convolution);
miopenStatus_t miopenInitConvolutionDescriptor(
    miopenConvolutionDescriptor_t convolution, miopenConvolutionMode_t mode, int padH, int padW,
    int strideH, int strideW, int dilationH, int dilationW);
miopenStatus_t miopenInitConvolutionNdDescriptor(
    miopenConvolutionDescriptor_t convolution, int axes, const int *padding, const int *stride,
    const int *dilation, miopenConvolutionMode_t mode);
miopenStatus_t miopenSetConvolutionGroupCount(miopenConvolutionDescriptor_t convolution, int groups);
miopenStatus_t miopenSetTransposeConvOutputPadding(miopenConvolutionDescriptor_t convolution, int h, int w);
miopenStatus_t miopenSetTransposeConvNdOutputPadding(
    miopenConvolutionDescriptor_t convolution, int axes, const int *amounts);
miopenStatus_t miopenSetConvolutionAttribute(
    miopenConvolutionDescriptor_t convolution, miopenConvolutionAttrib_t attribute, int value);
miopenStatus_t miopenGetConvolutionAttribute(
    miopenConvolutionDescriptor_t convolution, miopenConvolutionAttrib_t attribute, int *value);
miopenStatus_t miopenGetConvolutionGroupCount(miopenConvolutionDescriptor_t convolution, int *groups);
miopenStatus_t miopenGetConvolutionSpatialDim(miopenConvolutionDescriptor_t convolution, int *axes);
miopenStatus_t miopenGetConvolutionDescriptor(
    miopenConvolutionDescriptor_t convolution, miopenConvolutionMode_t *mode, int *padH, int *padW,
    int *strideH, int *strideW, int *dilationH, int *dilationW);
miopenStatus_t miopenGetConvolutionNdDescriptor(
    miopenConvolutionDescriptor_t convolution, int wanted, int *axes, int *padding, int *stride,
    int *dilation, miopenConvolutionMode_t *mode);
miopenStatus_t miopenGetConvolutionForwardOutputDim(
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t xDesc,
    miopenTensorDescriptor_t wDesc, int *n, int *c, int *h, int *w);
miopenStatus_t miopenGetConvolutionNdForwardOutputDim(
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t xDesc,
    miopenTensorDescriptor_t wDesc, int *rank, int *lengths);

/* In each direction, a run gives alpha * result + beta * output, where the scalars are floats on the
 * host. It needs no Find before it, and allocates any workspace that it lacks. Find runs on the
 * operands, and so overwrites the output. There is one solution. */

miopenStatus_t miopenConvolutionForwardGetWorkSpaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t wDesc, miopenTensorDescriptor_t xDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t yDesc, size_t *bytes);
miopenStatus_t miopenFindConvolutionForwardAlgorithm(
    miopenHandle_t handle, miopenTensorDescriptor_t xDesc, const void *x,
    miopenTensorDescriptor_t wDesc, const void *w, miopenConvolutionDescriptor_t convolution,
    miopenTensorDescriptor_t yDesc, void *y, int wanted, int *count, miopenConvAlgoPerf_t *results,
    void *workspace, size_t workspaceBytes, bool exhaustive);
miopenStatus_t miopenConvolutionForward(
    miopenHandle_t handle, const void *alpha, miopenTensorDescriptor_t xDesc, const void *x,
    miopenTensorDescriptor_t wDesc, const void *w, miopenConvolutionDescriptor_t convolution,
    miopenConvFwdAlgorithm_t algorithm, const void *beta, miopenTensorDescriptor_t yDesc, void *y,
    void *workspace, size_t workspaceBytes);
miopenStatus_t miopenConvolutionForwardGetSolutionCount(
    miopenHandle_t handle, miopenTensorDescriptor_t wDesc, miopenTensorDescriptor_t xDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t yDesc, size_t *count);
miopenStatus_t miopenConvolutionForwardGetSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t wDesc, miopenTensorDescriptor_t xDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t yDesc, size_t most,
    size_t *count, miopenConvSolution_t *solutions);
miopenStatus_t miopenConvolutionForwardGetSolutionWorkspaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t wDesc, miopenTensorDescriptor_t xDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t yDesc, uint64_t solution,
    size_t *bytes);
miopenStatus_t miopenConvolutionForwardCompileSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t wDesc, miopenTensorDescriptor_t xDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t yDesc, uint64_t solution);
miopenStatus_t miopenConvolutionForwardImmediate(
    miopenHandle_t handle, miopenTensorDescriptor_t wDesc, const void *w,
    miopenTensorDescriptor_t xDesc, const void *x, miopenConvolutionDescriptor_t convolution,
    miopenTensorDescriptor_t yDesc, void *y, void *workspace, size_t workspaceBytes, uint64_t solution);

miopenStatus_t miopenConvolutionBackwardDataGetWorkSpaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, miopenTensorDescriptor_t wDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t dxDesc, size_t *bytes);
miopenStatus_t miopenFindConvolutionBackwardDataAlgorithm(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, const void *dy,
    miopenTensorDescriptor_t wDesc, const void *w, miopenConvolutionDescriptor_t convolution,
    miopenTensorDescriptor_t dxDesc, void *dx, int wanted, int *count, miopenConvAlgoPerf_t *results,
    void *workspace, size_t workspaceBytes, bool exhaustive);
miopenStatus_t miopenConvolutionBackwardData(
    miopenHandle_t handle, const void *alpha, miopenTensorDescriptor_t dyDesc, const void *dy,
    miopenTensorDescriptor_t wDesc, const void *w, miopenConvolutionDescriptor_t convolution,
    miopenConvBwdDataAlgorithm_t algorithm, const void *beta, miopenTensorDescriptor_t dxDesc, void *dx,
    void *workspace, size_t workspaceBytes);
miopenStatus_t miopenConvolutionBackwardDataGetSolutionCount(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, miopenTensorDescriptor_t wDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t dxDesc, size_t *count);
miopenStatus_t miopenConvolutionBackwardDataGetSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, miopenTensorDescriptor_t wDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t dxDesc, size_t most,
    size_t *count, miopenConvSolution_t *solutions);
miopenStatus_t miopenConvolutionBackwardDataGetSolutionWorkspaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, miopenTensorDescriptor_t wDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t dxDesc, uint64_t solution,
    size_t *bytes);
miopenStatus_t miopenConvolutionBackwardDataCompileSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, miopenTensorDescriptor_t wDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t dxDesc, uint64_t solution);
miopenStatus_t miopenConvolutionBackwardDataImmediate(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, const void *dy,
    miopenTensorDescriptor_t wDesc, const void *w, miopenConvolutionDescriptor_t convolution,
    miopenTensorDescriptor_t dxDesc, void *dx, void *workspace, size_t workspaceBytes, uint64_t solution);

miopenStatus_t miopenConvolutionBackwardWeightsGetWorkSpaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, miopenTensorDescriptor_t xDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t dwDesc, size_t *bytes);
miopenStatus_t miopenFindConvolutionBackwardWeightsAlgorithm(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, const void *dy,
    miopenTensorDescriptor_t xDesc, const void *x, miopenConvolutionDescriptor_t convolution,
    miopenTensorDescriptor_t dwDesc, void *dw, int wanted, int *count, miopenConvAlgoPerf_t *results,
    void *workspace, size_t workspaceBytes, bool exhaustive);
miopenStatus_t miopenConvolutionBackwardWeights(
    miopenHandle_t handle, const void *alpha, miopenTensorDescriptor_t dyDesc, const void *dy,
    miopenTensorDescriptor_t xDesc, const void *x, miopenConvolutionDescriptor_t convolution,
    miopenConvBwdWeightsAlgorithm_t algorithm, const void *beta,
    miopenTensorDescriptor_t dwDesc, void *dw, void *workspace, size_t workspaceBytes);
miopenStatus_t miopenConvolutionBackwardWeightsGetSolutionCount(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, miopenTensorDescriptor_t xDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t dwDesc, size_t *count);
miopenStatus_t miopenConvolutionBackwardWeightsGetSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, miopenTensorDescriptor_t xDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t dwDesc, size_t most,
    size_t *count, miopenConvSolution_t *solutions);
miopenStatus_t miopenConvolutionBackwardWeightsGetSolutionWorkspaceSize(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, miopenTensorDescriptor_t xDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t dwDesc, uint64_t solution,
    size_t *bytes);
miopenStatus_t miopenConvolutionBackwardWeightsCompileSolution(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, miopenTensorDescriptor_t xDesc,
    miopenConvolutionDescriptor_t convolution, miopenTensorDescriptor_t dwDesc, uint64_t solution);
miopenStatus_t miopenConvolutionBackwardWeightsImmediate(
    miopenHandle_t handle, miopenTensorDescriptor_t dyDesc, const void *dy,
    miopenTensorDescriptor_t xDesc, const void *x, miopenConvolutionDescriptor_t convolution,
    miopenTensorDescriptor_t dwDesc, void *dw, void *workspace, size_t workspaceBytes, uint64_t solution);

/* y = alpha * (y + b) + beta * y, so 1 and 0 add the bias. It is described as [1, C, 1, ...]. */
miopenStatus_t miopenConvolutionForwardBias(
    miopenHandle_t handle, const void *alpha, miopenTensorDescriptor_t bDesc, const void *b,
    const void *beta, miopenTensorDescriptor_t yDesc, void *y);
/* db = alpha * (the sums of dy's channels) + beta * db */
miopenStatus_t miopenConvolutionBackwardBias(
    miopenHandle_t handle, const void *alpha, miopenTensorDescriptor_t dyDesc, const void *dy,
    const void *beta, miopenTensorDescriptor_t dbDesc, void *db);

#ifdef __cplusplus
}
#endif
#endif
