/* Tunes a contraction of three matrices, E = A B C + D, and hands the winners to another handle. */
#include <hiptensor/hiptensor.h>

#include "sample.h"

enum { SIDE = 48 };

static const char path[] = "plans.tsv";
static float x[SIDE][SIDE], e[SIDE][SIDE];

static void cube(hiptensorHandle_t handle, hiptensorAutotuneMode_t mode) {
    const int64_t lengths[] = {SIDE, SIDE};
    const int32_t ij[] = {'i', 'j'}, jk[] = {'j', 'k'}, kl[] = {'k', 'l'}, il[] = {'i', 'l'};
    const hiptensorOperator_t same = HIPTENSOR_OP_IDENTITY;
    const float one = 1;
    void *on_x = upload(x, sizeof x), *on_e = upload(NULL, sizeof e);
    hiptensorTensorDescriptor_t square;
    hiptensorOperationDescriptor_t operation;
    hiptensorPlanPreference_t preference;
    hiptensorPlan_t plan;
    uint64_t bytes;
    CHECK_HIPTENSOR_ERROR(hiptensorCreateTensorDescriptor(handle, &square, 2, lengths, NULL, HIPTENSOR_R_32F, 0));
    CHECK_HIPTENSOR_ERROR(hiptensorCreateContractionTrinary(
        handle, &operation, square, ij, same, square, jk, same, square, kl, same, square, il, same, square, il, HIPTENSOR_COMPUTE_DESC_32F));
    CHECK_HIPTENSOR_ERROR(hiptensorCreatePlanPreference(handle, &preference, HIPTENSOR_ALGO_DEFAULT, HIPTENSOR_JIT_MODE_NONE));
    CHECK_HIPTENSOR_ERROR(hiptensorPlanPreferenceSetAttribute(handle, preference, HIPTENSOR_PLAN_PREFERENCE_AUTOTUNE_MODE, &mode, sizeof mode));
    CHECK_HIPTENSOR_ERROR(hiptensorCreatePlan(handle, &plan, operation, preference, UINT64_MAX));
    CHECK_HIPTENSOR_ERROR(hiptensorPlanGetAttribute(handle, plan, HIPTENSOR_PLAN_REQUIRED_WORKSPACE, &bytes, sizeof bytes));
    void *workspace = upload(NULL, bytes);
    CHECK_HIPTENSOR_ERROR(hiptensorContractTrinary(handle, plan, &one, on_x, on_x, on_x, &one, on_x, on_e, workspace, bytes, 0));
    download(e, on_e, sizeof e);

    for (int l = 0; l < SIDE; l++) {
        for (int i = 0; i < SIDE; i++) {
            float sum = x[l][i];
            for (int jk = 0; jk < SIDE * SIDE; jk++) sum += x[jk / SIDE][i] * x[jk % SIDE][jk / SIDE] * x[l][jk % SIDE];
            EXPECT(e[l][i] == sum);
        }
    }
    release(on_x), release(on_e), release(workspace);
    hiptensorDestroyTensorDescriptor(square), hiptensorDestroyOperationDescriptor(operation);
    hiptensorDestroyPlanPreference(preference), hiptensorDestroyPlan(plan);
}

int main(void) {
    hiptensorHandle_t tuner, follower;
    uint32_t winners;
    fill(&x[0][0], sizeof x);
    CHECK_HIPTENSOR_ERROR(hiptensorLoggerSetLevel(HIPTENSOR_LOG_LEVEL_ERROR));
    CHECK_HIPTENSOR_ERROR(hiptensorCreate(&tuner));
    cube(tuner, HIPTENSOR_AUTOTUNE_MODE_INCREMENTAL);
    CHECK_HIPTENSOR_ERROR(hiptensorHandleWritePlanCacheToFile(tuner, path));

    CHECK_HIPTENSOR_ERROR(hiptensorCreate(&follower));
    CHECK_HIPTENSOR_ERROR(hiptensorHandleReadPlanCacheFromFile(follower, path, &winners));
    EXPECT(winners > 0);
    cube(follower, HIPTENSOR_AUTOTUNE_MODE_NONE);
    hiptensorDestroy(tuner), hiptensorDestroy(follower), remove(path);
    puts("the tuned plans are right");
    return 0;
}
