/* The edges of the interface, on the host. */
#include <hiptensor/hiptensor.h>

#include "sample.h"

#define OK(call) EXPECT((call) == HIPTENSOR_STATUS_SUCCESS)
#define FAILS(status, cause, call) EXPECT((call) == HIPTENSOR_STATUS_##status && strstr(logged, cause))
#define SAME HIPTENSOR_OP_IDENTITY
#define F32 HIPTENSOR_COMPUTE_DESC_32F

static const int32_t ij[] = {-7, 2000000000}, ji[] = {2000000000, -7};
static const float zero = 0, one = 1;
static hiptensorHandle_t handle;
static char logged[4096];

static void keep(int32_t level, const char *function, const char *message) {
    snprintf(logged, sizeof logged, "%d %s %s", level, function, message);
}

static hiptensorTensorDescriptor_t matrix(int64_t first, int64_t second, const int64_t *strides) {
    const int64_t lengths[] = {first, second};
    hiptensorTensorDescriptor_t descriptor;
    OK(hiptensorCreateTensorDescriptor(handle, &descriptor, 2, lengths, strides, HIPTENSOR_R_32F, HIPTENSOR_OP_IDENTITY));
    return descriptor;
}

static hiptensorPlan_t planned(hiptensorOperationDescriptor_t operation) {
    hiptensorPlan_t plan;
    OK(hiptensorCreatePlan(handle, &plan, operation, NULL, 0));
    OK(hiptensorDestroyOperationDescriptor(operation));
    return plan;
}

static void default_strides_and_refused_runs(void) {
    const int64_t first_fastest[] = {1, 2};
    float a[] = {1, 2, 3, 4, 5, 6}, b[6] = {0};
    hiptensorOperationDescriptor_t operation;
    OK(hiptensorCreatePermutation(handle, &operation, matrix(2, 3, NULL), ij, SAME, matrix(2, 3, first_fastest), ij, F32));
    hiptensorPlan_t plan = planned(operation);
    FAILS(INVALID_VALUE, "A is null", hiptensorPermute(handle, plan, &one, NULL, b, 0));
    FAILS(INVALID_VALUE, "alpha is null", hiptensorPermute(handle, plan, NULL, a, b, 0));
    FAILS(INVALID_VALUE, "B is null", hiptensorPermute(handle, plan, &one, a, NULL, 0));
    FAILS(INVALID_VALUE, "overlap", hiptensorPermute(handle, plan, &one, a, a + 1, 0));
    FAILS(INVALID_VALUE, "Permutation", hiptensorReduce(handle, plan, &one, a, &one, b, b, NULL, 0, 0));
    FAILS(NOT_INITIALIZED, "plan", hiptensorPermute(handle, NULL, &one, a, b, 0));
    FAILS(NOT_INITIALIZED, "handle", hiptensorPermute(NULL, plan, &one, a, b, 0));
    EXPECT(b[0] == 0 && a[1] == 2);
    OK(hiptensorPermute(handle, plan, &one, a, b, 0));
    puts(b[1] == 2 ? "first mode fastest" : b[1] == 4 ? "last mode fastest" : "neither");
    OK(hiptensorPermute(handle, plan, &zero, NULL, b, 0));
    EXPECT(b[1] == 0);
}

static void rank_0_high_ranks_and_far_elements(void) {
    enum { RANK = 16 };
    int64_t lengths[RANK];
    int32_t modes[RANK];
    for (int at = 0; at < RANK; at++) lengths[at] = 2, modes[at] = at;
    hiptensorTensorDescriptor_t cube, number;
    hiptensorOperationDescriptor_t operation;
    OK(hiptensorCreateTensorDescriptor(handle, &cube, RANK, lengths, NULL, HIPTENSOR_R_32F, 0));
    OK(hiptensorCreateTensorDescriptor(handle, &number, 0, NULL, NULL, HIPTENSOR_R_32F, 0));
    OK(hiptensorCreateContraction(handle, &operation, cube, modes, SAME, cube, modes, SAME, number, NULL, SAME, number, NULL, F32));
    /* Only the pages that are touched take memory. */
    const int64_t far = (1 << 30) + 8, strides[] = {1, far};
    float *x = calloc(far + 2, sizeof(float)), total = NAN;
    EXPECT(x != NULL);
    x[1] = 2, x[(1 << RANK) - 1] = 3, x[far + 1] = 5;
    OK(hiptensorContract(handle, planned(operation), &one, x, x, &zero, NULL, &total, NULL, 0, 0));
    EXPECT(total == 13);
    OK(hiptensorCreateReduction(handle, &operation, matrix(2, 2, strides), ij, SAME, number, NULL, SAME, number, NULL, HIPTENSOR_OP_ADD, F32));
    OK(hiptensorReduce(handle, planned(operation), &one, x, &one, &total, &total, NULL, 0, 0));
    EXPECT(total == 20);
    free(x);
}

static void refused_descriptors(void) {
    const int64_t lengths[] = {2, -3};
    hiptensorTensorDescriptor_t tensor, wide = matrix(2, 3, NULL);
    hiptensorOperationDescriptor_t operation;
    FAILS(INVALID_VALUE, "-3", hiptensorCreateTensorDescriptor(handle, &tensor, 2, lengths, NULL, HIPTENSOR_R_32F, 0));
    FAILS(INVALID_VALUE, "data type", hiptensorCreateTensorDescriptor(handle, &tensor, 1, lengths, NULL, HIPTENSOR_R_8I, 0));
    FAILS(INVALID_VALUE, "lengths", hiptensorCreateTensorDescriptor(handle, &tensor, 1, NULL, NULL, HIPTENSOR_R_32F, 0));
    FAILS(INVALID_VALUE, "2 in A, but 1 in B", hiptensorCreatePermutation(handle, &operation, wide, ij, SAME, matrix(3, 1, NULL), ji, F32));
    FAILS(INVALID_VALUE, "unary", hiptensorCreatePermutation(handle, &operation, wide, ij, HIPTENSOR_OP_ADD, wide, ij, F32));
    FAILS(INVALID_VALUE, "modes", hiptensorCreatePermutation(handle, &operation, wide, NULL, SAME, wide, ij, F32));
    FAILS(NOT_SUPPORTED, "integer", hiptensorCreatePermutation(handle, &operation, wide, ij, SAME, wide, ij, HIPTENSOR_COMPUTE_DESC_8I));
}

static void attributes(void) {
    const int32_t ik[] = {-7, 3}, kj[] = {3, 2000000000};
    hiptensorOperationDescriptor_t operation;
    OK(hiptensorCreateContraction(
        handle, &operation, matrix(2, 5, NULL), ik, SAME, matrix(5, 3, NULL), kj, SAME, NULL, NULL, SAME, matrix(2, 3, NULL), ij, HIPTENSOR_COMPUTE_DESC_16BF));
#define GET(name, into) hiptensorOperationDescriptorGetAttribute(handle, operation, HIPTENSOR_OPERATION_DESCRIPTOR_##name, &into, sizeof into)
#define SET(name, from) hiptensorOperationDescriptorSetAttribute(handle, operation, HIPTENSOR_OPERATION_DESCRIPTOR_##name, &from, sizeof from)
    uint32_t tag = 77, read = 0, none[2] = {0, 0}, some[2] = {0, 1};
    hiptensorDataType_t type;
    float flops, bytes;
    char small;
    OK(SET(TAG, tag)), OK(GET(TAG, read)), OK(GET(SCALAR_TYPE, type)), OK(GET(FLOPS, flops)), OK(GET(MOVED_BYTES, bytes));
    EXPECT(read == 77 && type == HIPTENSOR_R_16BF && flops == 2 * 2 * 5 * 3 && bytes == 4 * (10 + 15 + 6));
    OK(SET(PADDING_LEFT, none));
    FAILS(NOT_SUPPORTED, "padding", SET(PADDING_RIGHT, some));
    FAILS(INVALID_VALUE, "4 bytes", GET(TAG, small));
    FAILS(NOT_SUPPORTED, "99", hiptensorOperationDescriptorGetAttribute(handle, operation, 99, &tag, sizeof tag));
}

static void files_and_the_log(void) {
    uint32_t lines = 1;
    char line[400] = "";
    FAILS(IO_ERROR, "absent.tsv", hiptensorHandleReadPlanCacheFromFile(handle, "absent.tsv", &lines));
    FAILS(INVALID_VALUE, "one entry", hiptensorHandleResizePlanCache(handle, 0));
    OK(hiptensorHandleWritePlanCacheToFile(handle, "empty.tsv")), OK(hiptensorHandleReadPlanCacheFromFile(handle, "empty.tsv", &lines));
    OK(hiptensorWriteKernelCacheToFile(handle, "kernels")), OK(hiptensorReadKernelCacheFromFile(handle, "kernels"));
    EXPECT(lines == 0);
    FAILS(INVALID_VALUE, "32", hiptensorLoggerSetMask(32));
    FAILS(INVALID_VALUE, "not a handle", hiptensorDestroy((hiptensorHandle_t)&handle));
    FILE *log = fopen("log.txt", "r");
    EXPECT(log && fgets(line, sizeof line, log) && strstr(line, "][hipTensor][Error][hiptensorPermute] A is null"));

    OK(hiptensorLoggerSetLevel(HIPTENSOR_LOG_LEVEL_API_TRACE));
    FAILS(INVALID_VALUE, "16 hiptensorHandleResizePlanCache", hiptensorHandleResizePlanCache(handle, 0));
    OK(hiptensorLoggerForceDisable());
    FAILS(INVALID_VALUE, "ForceDisable", hiptensorHandleResizePlanCache(handle, 0));
}

int main(void) {
    OK(hiptensorCreate(&handle)), OK(hiptensorLoggerOpenFile("log.txt"));
    OK(hiptensorLoggerSetCallback(keep)), OK(hiptensorLoggerSetMask(HIPTENSOR_LOG_LEVEL_ERROR));
    EXPECT(strcmp(hiptensorGetErrorString(HIPTENSOR_STATUS_IO_ERROR), "HIPTENSOR_STATUS_IO_ERROR") == 0);
    EXPECT(strcmp(hiptensorGetErrorString(2), "HIPTENSOR_STATUS_UNKNOWN") == 0);
    EXPECT(hiptensorGetVersion() == HIPTENSOR_MAJOR_VERSION * 1000000 + HIPTENSOR_MINOR_VERSION * 1000 + HIPTENSOR_PATCH_VERSION);
    default_strides_and_refused_runs();
    rank_0_high_ranks_and_far_elements();
    refused_descriptors();
    attributes();
    files_and_the_log();
    return 0;
}
