/* Contractions through hipTensor's interface: D = alpha op(A) B + beta C with a batch mode, with and
 * without C, in three compute types, and of complex numbers. */
#include <hiptensor/hiptensor.h>

#include "sample.h"

enum { M = 24, N = 20, K = 32, BATCH = 3 };

/* With no strides given, the first mode is the fastest, so C's arrays list the modes in reverse. */
static const int32_t modes_a[] = {'m', 'k', 'b'}, modes_b[] = {'k', 'n', 'b'}, modes_d[] = {'n', 'm', 'b'};
static const int64_t lengths_a[] = {M, K, BATCH}, lengths_b[] = {K, N, BATCH}, lengths_d[] = {N, M, BATCH};
static float a[BATCH][K][M][2], b[BATCH][N][K][2], c[BATCH][M][N][2], d[BATCH][M][N][2];

static hiptensorHandle_t handle;

/* A real tensor here is every other float of its array, and a complex one is all of them. */
static hiptensorTensorDescriptor_t describe(const int64_t *lengths, int is_complex) {
    const int64_t every_other[] = {2, 2 * lengths[0], 2 * lengths[0] * lengths[1]};
    hiptensorTensorDescriptor_t descriptor;
    CHECK_HIPTENSOR_ERROR(hiptensorCreateTensorDescriptor(
        handle, &descriptor, 3, lengths, is_complex ? NULL : every_other, is_complex ? HIPTENSOR_C_32F : HIPTENSOR_R_32F, 0));
    return descriptor;
}

/* The scalars are 2 and 3, in the compute type. With no beta there is no C. */
static void contract(hiptensorComputeDescriptor_t compute, const void *alpha, const void *beta) {
    const int is_complex = compute == HIPTENSOR_COMPUTE_DESC_C32F;
    hiptensorTensorDescriptor_t desc_a = describe(lengths_a, is_complex), desc_b = describe(lengths_b, is_complex);
    hiptensorTensorDescriptor_t desc_d = describe(lengths_d, is_complex);
    hiptensorOperationDescriptor_t operation;
    CHECK_HIPTENSOR_ERROR(hiptensorCreateContraction(
        handle, &operation, desc_a, modes_a, is_complex ? HIPTENSOR_OP_CONJ : HIPTENSOR_OP_RELU, desc_b, modes_b, HIPTENSOR_OP_IDENTITY,
        beta ? desc_d : NULL, beta ? modes_d : NULL, HIPTENSOR_OP_IDENTITY, desc_d, modes_d, compute));

    void *on_a = upload(a, sizeof a), *on_b = upload(b, sizeof b), *on_d = upload(c, sizeof c);
    uint64_t bytes;
    hiptensorPlan_t plan;
    CHECK_HIPTENSOR_ERROR(hiptensorEstimateWorkspaceSize(handle, operation, NULL, HIPTENSOR_WORKSPACE_DEFAULT, &bytes));
    CHECK_HIPTENSOR_ERROR(hiptensorCreatePlan(handle, &plan, operation, NULL, bytes));
    void *workspace = upload(NULL, bytes);
    CHECK_HIPTENSOR_ERROR(hiptensorContract(handle, plan, alpha, on_a, on_b, beta, beta ? on_d : NULL, on_d, workspace, bytes, 0));
    download(d, on_d, sizeof d);

    for (int i = 0; i < BATCH; i++) {
        for (int m = 0; m < M; m++) {
            for (int n = 0; n < N; n++) {
                float sum[2] = {0, 0};
                for (int k = 0; k < K; k++) {
                    const float *x = a[i][k][m], *y = b[i][n][k];
                    sum[0] += is_complex ? x[0] * y[0] + x[1] * y[1] : fmaxf(x[0], 0) * y[0];
                    sum[1] += x[0] * y[1] - x[1] * y[0];
                }
                for (int part = 0; part <= is_complex; part++) {
                    EXPECT(d[i][m][n][part] == 2 * sum[part] + (beta ? 3 * c[i][m][n][part] : 0));
                }
            }
        }
    }
    release(on_a), release(on_b), release(on_d), release(workspace);
    hiptensorDestroyPlan(plan), hiptensorDestroyOperationDescriptor(operation);
    hiptensorDestroyTensorDescriptor(desc_a), hiptensorDestroyTensorDescriptor(desc_b), hiptensorDestroyTensorDescriptor(desc_d);
}

int main(void) {
    const float two[] = {2, 0}, three[] = {3, 0};
    const uint16_t half_two = 0x4000, half_three = 0x4200, bfloat_two = 0x4000;
    fill(&a[0][0][0][0], sizeof a), fill(&b[0][0][0][0], sizeof b), fill(&c[0][0][0][0], sizeof c);
    CHECK_HIPTENSOR_ERROR(hiptensorCreate(&handle));
    CHECK_HIPTENSOR_ERROR(hiptensorLoggerSetLevel(HIPTENSOR_LOG_LEVEL_ERROR));
    contract(HIPTENSOR_COMPUTE_DESC_32F, two, three);
    contract(HIPTENSOR_COMPUTE_DESC_16F, &half_two, &half_three);
    contract(HIPTENSOR_COMPUTE_DESC_16BF, &bfloat_two, NULL);
    contract(HIPTENSOR_COMPUTE_DESC_C32F, two, three);
    CHECK_HIPTENSOR_ERROR(hiptensorDestroy(handle));
    puts("the contractions are right");
    return 0;
}
