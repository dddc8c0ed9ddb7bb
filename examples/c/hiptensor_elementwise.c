/* A permutation, the two element-wise forms and a reduction, through hipTensor's interface. */
#include <hiptensor/hiptensor.h>

#include "sample.h"

enum { ROWS = 37, COLUMNS = 50 };

static const int32_t rc[] = {'r', 'c'}, cr[] = {'c', 'r'}, r[] = {'r'};
static float a[COLUMNS][ROWS], v[ROWS], d[ROWS][COLUMNS], sums[ROWS];
static hiptensorHandle_t handle;

static hiptensorTensorDescriptor_t describe(uint32_t rank, int64_t first, int64_t second) {
    const int64_t lengths[] = {first, second};
    hiptensorTensorDescriptor_t descriptor;
    CHECK_HIPTENSOR_ERROR(hiptensorCreateTensorDescriptor(handle, &descriptor, rank, lengths, NULL, HIPTENSOR_R_32F, 0));
    return descriptor;
}

#define EACH(row, column) for (int row = 0; row < ROWS; row++) for (int column = 0; column < COLUMNS; column++)

int main(void) {
    const hiptensorOperator_t same = HIPTENSOR_OP_IDENTITY;
    const hiptensorComputeDescriptor_t compute = HIPTENSOR_COMPUTE_DESC_32F;
    const float one = 1, two = 2, three = 3;
    fill(&a[0][0], sizeof a), fill(v, sizeof v);
    void *on_a = upload(a, sizeof a), *on_v = upload(v, sizeof v), *on_d = upload(NULL, sizeof d);
    CHECK_HIPTENSOR_ERROR(hiptensorCreate(&handle));
    CHECK_HIPTENSOR_ERROR(hiptensorLoggerSetLevel(HIPTENSOR_LOG_LEVEL_ERROR));
    hiptensorTensorDescriptor_t desc_a = describe(2, ROWS, COLUMNS), desc_d = describe(2, COLUMNS, ROWS), desc_v = describe(1, ROWS, 0);

    hiptensorOperationDescriptor_t operations[4];
    hiptensorPlan_t plans[4];
    CHECK_HIPTENSOR_ERROR(hiptensorCreatePermutation(handle, &operations[0], desc_a, rc, HIPTENSOR_OP_NEG, desc_d, cr, compute));
    CHECK_HIPTENSOR_ERROR(hiptensorCreateElementwiseBinary(
        handle, &operations[1], desc_a, rc, same, desc_v, r, same, desc_d, cr, HIPTENSOR_OP_MAX, compute));
    CHECK_HIPTENSOR_ERROR(hiptensorCreateElementwiseTrinary(
        handle, &operations[2], desc_a, rc, same, desc_v, r, HIPTENSOR_OP_ABS, desc_d, cr, same, desc_d, cr, HIPTENSOR_OP_MUL, HIPTENSOR_OP_ADD, compute));
    CHECK_HIPTENSOR_ERROR(hiptensorCreateReduction(handle, &operations[3], desc_a, rc, same, desc_v, r, same, desc_v, r, HIPTENSOR_OP_ADD, compute));
    for (int at = 0; at < 4; at++) CHECK_HIPTENSOR_ERROR(hiptensorCreatePlan(handle, &plans[at], operations[at], NULL, 0));

    CHECK_HIPTENSOR_ERROR(hiptensorPermute(handle, plans[0], &two, on_a, on_d, 0));
    download(d, on_d, sizeof d);
    EACH(i, j) EXPECT(d[i][j] == -2 * a[j][i]);

    CHECK_HIPTENSOR_ERROR(hiptensorElementwiseBinaryExecute(handle, plans[1], &two, on_a, &three, on_v, on_d, 0));
    download(d, on_d, sizeof d);
    EACH(i, j) EXPECT(d[i][j] == fmaxf(2 * a[j][i], 3 * v[i]));

    CHECK_HIPTENSOR_ERROR(hiptensorElementwiseTrinaryExecute(handle, plans[2], &one, on_a, &two, on_v, &three, on_d, on_d, 0));
    download(d, on_d, sizeof d);
    EACH(i, j) EXPECT(d[i][j] == a[j][i] * 2 * fabsf(v[i]) + 3 * fmaxf(2 * a[j][i], 3 * v[i]));

    CHECK_HIPTENSOR_ERROR(hiptensorReduce(handle, plans[3], &two, on_a, &one, on_v, on_v, NULL, 0, 0));
    download(sums, on_v, sizeof sums);
    EACH(i, j) v[i] += 2 * a[j][i];
    for (int i = 0; i < ROWS; i++) EXPECT(sums[i] == v[i]);

    CHECK_HIPTENSOR_ERROR(hiptensorDestroy(handle));
    for (int at = 0; at < 4; at++) hiptensorDestroyOperationDescriptor(operations[at]), hiptensorDestroyPlan(plans[at]);
    hiptensorDestroyTensorDescriptor(desc_a), hiptensorDestroyTensorDescriptor(desc_d), hiptensorDestroyTensorDescriptor(desc_v);
    release(on_a), release(on_v), release(on_d);
    puts("the element-wise operations and the reduction are right");
    return 0;
}
