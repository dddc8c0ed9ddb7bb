// hipTensor's 1.x calls, on top of libhiptensor's 2.x ones. Put this header's parent folder first
// among the include folders, and compile again.
#ifndef WOOTZ_HIPTENSOR_1_HPP
#define WOOTZ_HIPTENSOR_1_HPP

#include "hiptensor-version.hpp"
#include "hiptensor_types.hpp"

namespace wootz_hiptensor {

using Status = hiptensorStatus_t;
using Handle = const hiptensorHandle_t *;
using Descriptor = hiptensorTensorDescriptor_t;
using Object = std::shared_ptr<void>;
using Modes = const int32_t *;
using In = const void *;

// hiptensor.h cannot be included, since its types have the names of other types here.
extern "C" {
Status hiptensorCreate(void **);
Status hiptensorDestroy(void *);
Status hiptensorCreateTensorDescriptor(In, void **, uint32_t, const int64_t *, const int64_t *, int, uint32_t);
Status hiptensorCreateContraction(In, void **, In, Modes, int, In, Modes, int, In, Modes, int, In, Modes, int);
Status hiptensorCreateReduction(In, void **, In, Modes, int, In, Modes, int, In, Modes, int, int);
Status hiptensorCreatePermutation(In, void **, In, Modes, int, In, Modes, int);
Status hiptensorCreatePlanPreference(In, void **, int, int);
Status hiptensorEstimateWorkspaceSize(In, In, In, int, uint64_t *);
Status hiptensorCreatePlan(In, void **, In, In, uint64_t);
Status hiptensorContract(In, In, In, In, In, In, In, void *, void *, uint64_t, hipStream_t);
Status hiptensorReduce(In, In, In, In, In, In, void *, void *, uint64_t, hipStream_t);
Status hiptensorPermute(In, In, In, In, void *, hipStream_t);
Status hiptensorDestroyTensorDescriptor(void *);
Status hiptensorDestroyOperationDescriptor(void *);
Status hiptensorDestroyPlanPreference(void *);
Status hiptensorDestroyPlan(void *);
}

// Some calls in turn, of which none is made after one has failed.
struct Calls {
    Handle handle;
    Status status;

    Calls(Handle handle, bool has_arguments)
        : handle(handle), status(has_arguments ? HIPTENSOR_STATUS_SUCCESS : HIPTENSOR_STATUS_NOT_INITIALIZED) {}

    template <class Function, class... Arguments> Status call(Function function, Arguments... arguments) {
        if (status == HIPTENSOR_STATUS_SUCCESS) status = function(handle, arguments...);
        return status;
    }

    template <class Function, class... Arguments> Object make(Status (*destroy)(void *), Function create, Arguments... arguments) {
        void *made = nullptr;
        return call(create, &made, arguments...) == HIPTENSOR_STATUS_SUCCESS ? Object(made, destroy) : Object();
    }

    Object tensor(const Descriptor *of) {
        if (!of) return Object();
        std::vector<int64_t> lengths(of->mLengths.begin(), of->mLengths.end()), strides(of->mStrides.begin(), of->mStrides.end());
        return make(hiptensorDestroyTensorDescriptor, hiptensorCreateTensorDescriptor, uint32_t(lengths.size()), lengths.data(),
                    strides.empty() ? nullptr : strides.data(), int(of->mType), 0u);
    }

    template <class Function, class... Arguments> Object operation(Function create, Arguments... arguments) {
        return make(hiptensorDestroyOperationDescriptor, create, arguments...);
    }

    Object plan(const Object &operation, uint64_t workspace, hiptensorAlgo_t algorithm = HIPTENSOR_ALGO_DEFAULT) {
        Object preference = make(hiptensorDestroyPlanPreference, hiptensorCreatePlanPreference, int(algorithm), 0);
        return make(hiptensorDestroyPlan, hiptensorCreatePlan, operation.get(), preference.get(), workspace);
    }

    Object reduction(const Descriptor *a, Modes modesA, const Descriptor *c, Modes modesC, const Descriptor *d, Modes modesD, int fold, int compute) {
        return operation(hiptensorCreateReduction, tensor(a).get(), modesA, op(a), tensor(c).get(), modesC, op(c), tensor(d).get(), modesD, fold, compute);
    }

    Object permutation(const Descriptor *a, Modes modesA, const Descriptor *b, Modes modesB, int compute) {
        return plan(operation(hiptensorCreatePermutation, tensor(a).get(), modesA, op(a), tensor(b).get(), modesB, compute), 0);
    }

    static int op(const Descriptor *of) { return of ? of->mUnaryOp : HIPTENSOR_OP_IDENTITY; }
};

inline int compute_type(hipDataType scalars) {
    switch (scalars) {
    case HIP_R_16F: return HIPTENSOR_COMPUTE_16F;
    case HIP_R_16BF: return HIPTENSOR_COMPUTE_16BF;
    case HIP_R_32F: return HIPTENSOR_COMPUTE_32F;
    case HIP_R_64F: return HIPTENSOR_COMPUTE_64F;
    case HIP_C_32F: return HIPTENSOR_COMPUTE_C32F;
    case HIP_C_64F: return HIPTENSOR_COMPUTE_C64F;
    default: return HIPTENSOR_COMPUTE_NONE;
    }
}

}  // namespace wootz_hiptensor

inline hiptensorStatus_t hiptensorCreate(hiptensorHandle_t **handle) {
    void *made = nullptr;
    hiptensorStatus_t status = wootz_hiptensor::hiptensorCreate(handle ? &made : nullptr);
    if (handle) *handle = static_cast<hiptensorHandle_t *>(made);
    return status;
}

inline hiptensorStatus_t hiptensorDestroy(hiptensorHandle_t *handle) { return wootz_hiptensor::hiptensorDestroy(handle); }

inline hiptensorStatus_t hiptensorInitTensorDescriptor(
    const hiptensorHandle_t *handle, hiptensorTensorDescriptor_t *descriptor, uint32_t rank, const int64_t *lengths,
    const int64_t *strides, hipDataType type, hiptensorOperator_t op) {
    wootz_hiptensor::Calls calls(handle, descriptor);
    if (calls.make(wootz_hiptensor::hiptensorDestroyTensorDescriptor, wootz_hiptensor::hiptensorCreateTensorDescriptor, rank, lengths, strides, int(type), 0u)) {
        descriptor->mType = type;
        descriptor->mLengths.assign(lengths, lengths + rank);
        descriptor->mStrides.assign(strides, strides + (strides ? rank : 0));
        descriptor->mUnaryOp = op;
    }
    return calls.status;
}

// The largest power of two, up to 16, that the address is a multiple of.
inline hiptensorStatus_t hiptensorGetAlignmentRequirement(
    const hiptensorHandle_t *handle, const void *elements, const hiptensorTensorDescriptor_t *descriptor, uint32_t *alignment) {
    if (!handle || !descriptor) return HIPTENSOR_STATUS_NOT_INITIALIZED;
    if (!alignment) return HIPTENSOR_STATUS_INVALID_VALUE;
    uintptr_t address = reinterpret_cast<uintptr_t>(elements) | 16;
    *alignment = uint32_t(address & (0 - address));
    return HIPTENSOR_STATUS_SUCCESS;
}

// D = alpha A B + beta C, or with a null descC no last term.
inline hiptensorStatus_t hiptensorInitContractionDescriptor(
    const hiptensorHandle_t *handle, hiptensorContractionDescriptor_t *contraction,
    const hiptensorTensorDescriptor_t *descA, const int32_t *modesA, uint32_t,
    const hiptensorTensorDescriptor_t *descB, const int32_t *modesB, uint32_t,
    const hiptensorTensorDescriptor_t *descC, const int32_t *modesC, uint32_t,
    const hiptensorTensorDescriptor_t *descD, const int32_t *modesD, uint32_t, hiptensorComputeType_t compute) {
    wootz_hiptensor::Calls calls(handle, contraction);
    auto made = calls.operation(
        wootz_hiptensor::hiptensorCreateContraction, calls.tensor(descA).get(), modesA, calls.op(descA), calls.tensor(descB).get(), modesB,
        calls.op(descB), calls.tensor(descC).get(), modesC, calls.op(descC), calls.tensor(descD).get(), modesD, int(compute));
    if (made) contraction->operation = made;
    return calls.status;
}

inline hiptensorStatus_t hiptensorInitContractionFind(const hiptensorHandle_t *handle, hiptensorContractionFind_t *find, hiptensorAlgo_t algorithm) {
    wootz_hiptensor::Calls calls(handle, find);
    if (calls.make(wootz_hiptensor::hiptensorDestroyPlanPreference, wootz_hiptensor::hiptensorCreatePlanPreference, int(algorithm), 0)) {
        find->mSelectionAlgorithm = algorithm;
    }
    return calls.status;
}

inline hiptensorStatus_t hiptensorContractionGetWorkspaceSize(
    const hiptensorHandle_t *handle, const hiptensorContractionDescriptor_t *contraction, const hiptensorContractionFind_t *,
    hiptensorWorksizePreference_t size, uint64_t *bytes) {
    if (!contraction) return HIPTENSOR_STATUS_NOT_INITIALIZED;
    return wootz_hiptensor::hiptensorEstimateWorkspaceSize(handle, contraction->operation.get(), nullptr, size, bytes);
}

inline hiptensorStatus_t hiptensorInitContractionPlan(
    const hiptensorHandle_t *handle, hiptensorContractionPlan_t *plan, const hiptensorContractionDescriptor_t *contraction,
    const hiptensorContractionFind_t *find, uint64_t workspaceBytes) {
    if (!plan || !contraction || !find) return HIPTENSOR_STATUS_NOT_INITIALIZED;
    wootz_hiptensor::Calls calls(handle, true);
    plan->plan = calls.plan(contraction->operation, workspaceBytes, find->mSelectionAlgorithm);
    return calls.status;
}

inline hiptensorStatus_t hiptensorContraction(
    const hiptensorHandle_t *handle, const hiptensorContractionPlan_t *plan, const void *alpha, const void *A, const void *B,
    const void *beta, const void *C, void *D, void *workspace, uint64_t workspaceBytes, hipStream_t stream) {
    return wootz_hiptensor::hiptensorContract(handle, plan ? plan->plan.get() : nullptr, alpha, A, B, beta, C, D, workspace, workspaceBytes, stream);
}

// B = opB(alpha opA(A)), where alpha has the type `scalars`.
inline hiptensorStatus_t hiptensorPermutation(
    const hiptensorHandle_t *handle, const void *alpha, const void *A, const hiptensorTensorDescriptor_t *descA, const int32_t *modesA,
    void *B, const hiptensorTensorDescriptor_t *descB, const int32_t *modesB, hipDataType scalars, hipStream_t stream) {
    wootz_hiptensor::Calls calls(handle, true);
    auto first = calls.permutation(descA, modesA, descB, modesB, wootz_hiptensor::compute_type(scalars));
    if (calls.op(descB) == HIPTENSOR_OP_IDENTITY) return calls.call(wootz_hiptensor::hiptensorPermute, first.get(), alpha, A, B, stream);
    // The output's operator takes a second pass, in place.
    const bool is_wide = descB->mType == HIP_R_64F || descB->mType == HIP_C_64F;
    const double wide_one = 1;
    const float narrow_one = 1;
    const void *one = is_wide ? static_cast<const void *>(&wide_one) : &narrow_one;
    auto second = calls.permutation(descB, modesB, descB, modesB, is_wide ? HIPTENSOR_COMPUTE_64F : HIPTENSOR_COMPUTE_32F);
    calls.call(wootz_hiptensor::hiptensorPermute, first.get(), alpha, A, B, stream);
    return calls.call(wootz_hiptensor::hiptensorPermute, second.get(), one, B, B, stream);
}

inline hiptensorStatus_t hiptensorReductionGetWorkspaceSize(
    const hiptensorHandle_t *handle, const void *, const hiptensorTensorDescriptor_t *descA, const int32_t *modesA,
    const void *, const hiptensorTensorDescriptor_t *descC, const int32_t *modesC,
    const void *, const hiptensorTensorDescriptor_t *descD, const int32_t *modesD,
    hiptensorOperator_t fold, hiptensorComputeType_t compute, uint64_t *bytes) {
    wootz_hiptensor::Calls calls(handle, true);
    auto operation = calls.reduction(descA, modesA, descC, modesC, descD, modesD, fold, compute);
    return calls.call(wootz_hiptensor::hiptensorEstimateWorkspaceSize, operation.get(), nullptr, int(HIPTENSOR_WORKSPACE_RECOMMENDED), bytes);
}

// D = alpha fold(A) + beta C
inline hiptensorStatus_t hiptensorReduction(
    const hiptensorHandle_t *handle, const void *alpha, const void *A, const hiptensorTensorDescriptor_t *descA, const int32_t *modesA,
    const void *beta, const void *C, const hiptensorTensorDescriptor_t *descC, const int32_t *modesC,
    void *D, const hiptensorTensorDescriptor_t *descD, const int32_t *modesD,
    hiptensorOperator_t fold, hiptensorComputeType_t compute, void *workspace, uint64_t workspaceBytes, hipStream_t stream) {
    wootz_hiptensor::Calls calls(handle, true);
    // 1.x needed no workspace here, so callers give none, and the run then allocates what suits it.
    auto plan = calls.plan(calls.reduction(descA, modesA, descC, modesC, descD, modesD, fold, compute), UINT64_MAX);
    return calls.call(wootz_hiptensor::hiptensorReduce, plan.get(), alpha, A, beta, C, D, workspace, workspaceBytes, stream);
}

#endif
