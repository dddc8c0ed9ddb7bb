// A program for hipTensor 1.x, as in ROCm 6: a contraction, a permutation and a reduction.
#include <hiptensor/hiptensor.hpp>

#include "sample.h"

int main() {
    const float a[] = {1, 2, 3, 4, 5, 6}, one = 1, two = 2, zero = 0;
    const int64_t wide[] = {2, 3}, square[] = {2, 2};
    const int32_t ik[] = {'i', 'k'}, jk[] = {'j', 'k'}, ij[] = {'i', 'j'}, ji[] = {'j', 'i'};
    float result[4];
    void *on_a = upload(a, sizeof a), *on_d = upload(nullptr, sizeof result), *on_e = upload(nullptr, sizeof result);

    hiptensorHandle_t *handle;
    hiptensorTensorDescriptor_t desc_a, desc_d, rooted, row;
    CHECK_HIPTENSOR_ERROR(hiptensorCreate(&handle));
    CHECK_HIPTENSOR_ERROR(hiptensorLoggerSetLevel(HIPTENSOR_LOG_LEVEL_ERROR));
    CHECK_HIPTENSOR_ERROR(hiptensorInitTensorDescriptor(handle, &desc_a, 2, wide, nullptr, HIP_R_32F, HIPTENSOR_OP_IDENTITY));
    CHECK_HIPTENSOR_ERROR(hiptensorInitTensorDescriptor(handle, &desc_d, 2, square, nullptr, HIP_R_32F, HIPTENSOR_OP_IDENTITY));
    CHECK_HIPTENSOR_ERROR(hiptensorInitTensorDescriptor(handle, &rooted, 2, square, nullptr, HIP_R_32F, HIPTENSOR_OP_SQRT));
    CHECK_HIPTENSOR_ERROR(hiptensorInitTensorDescriptor(handle, &row, 1, square, nullptr, HIP_R_32F, HIPTENSOR_OP_IDENTITY));

    uint32_t alignment;
    uint64_t bytes;
    hiptensorContractionDescriptor_t contraction;
    hiptensorContractionFind_t find;
    hiptensorContractionPlan_t plan;
    CHECK_HIPTENSOR_ERROR(hiptensorGetAlignmentRequirement(handle, on_a, &desc_a, &alignment));
    CHECK_HIPTENSOR_ERROR(hiptensorInitContractionDescriptor(
        handle, &contraction, &desc_a, ik, alignment, &desc_a, jk, alignment, nullptr, nullptr, 0, &desc_d, ij, alignment, HIPTENSOR_COMPUTE_32F));
    CHECK_HIPTENSOR_ERROR(hiptensorInitContractionFind(handle, &find, HIPTENSOR_ALGO_DEFAULT));
    CHECK_HIPTENSOR_ERROR(hiptensorContractionGetWorkspaceSize(handle, &contraction, &find, HIPTENSOR_WORKSPACE_RECOMMENDED, &bytes));
    CHECK_HIPTENSOR_ERROR(hiptensorInitContractionPlan(handle, &plan, &contraction, &find, bytes));
    void *workspace = upload(nullptr, bytes);
    CHECK_HIPTENSOR_ERROR(hiptensorContraction(handle, &plan, &one, on_a, on_a, nullptr, nullptr, on_d, workspace, bytes, 0));
    download(result, on_d, sizeof result);
    EXPECT(result[0] == 35 && result[1] == 44 && result[2] == 44 && result[3] == 56);

    CHECK_HIPTENSOR_ERROR(hiptensorPermutation(handle, &two, on_a, &desc_d, ij, on_e, &rooted, ji, HIP_R_32F, 0));
    download(result, on_e, sizeof result);
    EXPECT(fabsf(result[1] - sqrtf(6)) < 1e-6f && result[2] == 2);

    CHECK_HIPTENSOR_ERROR(hiptensorReductionGetWorkspaceSize(
        handle, on_a, &desc_a, ik, on_e, &row, ik, on_e, &row, ik, HIPTENSOR_OP_MAX, HIPTENSOR_COMPUTE_32F, &bytes));
    CHECK_HIPTENSOR_ERROR(hiptensorReduction(
        handle, &two, on_a, &desc_a, ik, &zero, on_e, &row, ik, on_e, &row, ik, HIPTENSOR_OP_MAX, HIPTENSOR_COMPUTE_32F, nullptr, 0, 0));
    download(result, on_e, sizeof result);
    EXPECT(result[0] == 10 && result[1] == 12);

    CHECK_HIPTENSOR_ERROR(hiptensorDestroy(handle));
    release(on_a), release(on_d), release(on_e), release(workspace);
    puts("the 1.x calls are right");
}
