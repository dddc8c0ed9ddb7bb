/* The edges of the interface, on the host. Images here are one row of one channel. */
#include <miopen/miopen.h>

#include "sample.h"

#define OK(call) EXPECT((call) == miopenStatusSuccess)
#define REFUSED(call) EXPECT((call) == miopenStatusBadParm)
#define HOLDS(array, ...) EXPECT(memcmp(array, (float[]){__VA_ARGS__}, sizeof array) == 0)

static const float zero = 0, one = 1, two = 2;
static miopenHandle_t handle;
static miopenConvolutionDescriptor_t conv;

static miopenTensorDescriptor_t row(miopenDataType_t type, int length) {
    miopenTensorDescriptor_t tensor;
    OK(miopenCreateTensorDescriptor(&tensor)), OK(miopenSet4dTensorDescriptor(tensor, type, 1, 1, 1, length));
    return tensor;
}

static void every_call_of_each_direction(void) {
    const float x[] = {1, 2, 3, 4}, w[] = {10, 1}, dy[] = {1, 2, 3};
    float y[3], dx[4], dw[2], time = -1;
    miopenTensorDescriptor_t X = row(miopenFloat, 4), W = row(miopenFloat, 2), Y = row(miopenFloat, 3);
    miopenConvAlgoPerf_t found;
    miopenConvSolution_t solution;
    size_t size;
    int count;
#define QUERIES(direction, a, b, c) \
    OK(miopenConvolution##direction##GetWorkSpaceSize(handle, a, b, conv, c, &size)); \
    OK(miopenConvolution##direction##GetSolutionCount(handle, a, b, conv, c, &size)); \
    OK(miopenConvolution##direction##GetSolution(handle, a, b, conv, c, size, &size, &solution)); \
    OK(miopenConvolution##direction##CompileSolution(handle, a, b, conv, c, solution.solution_id)); \
    OK(miopenConvolution##direction##GetSolutionWorkspaceSize(handle, a, b, conv, c, solution.solution_id, &size)); \
    EXPECT(size == solution.workspace_size && solution.algorithm == miopenConvolutionAlgoImplicitGEMM); \
    REFUSED(miopenConvolution##direction##CompileSolution(handle, a, b, conv, c, 99)); \
    REFUSED(miopenConvolution##direction##GetWorkSpaceSize(handle, a, b, conv, a, &size))
    QUERIES(Forward, W, X, Y);
    QUERIES(BackwardData, Y, W, X);
    QUERIES(BackwardWeights, Y, X, W);

    OK(miopenConvolutionForwardImmediate(handle, W, w, X, x, conv, Y, y, NULL, 0, solution.solution_id));
    HOLDS(y, 12, 23, 34);
    OK(miopenFindConvolutionBackwardDataAlgorithm(handle, Y, dy, W, w, conv, X, dx, 4, &count, &found, NULL, 0, true));
    EXPECT(count == 1 && found.time >= 0);
    OK(miopenConvolutionBackwardData(handle, &two, Y, dy, W, w, conv, found.bwd_data_algo, &one, X, dx, NULL, 0));
    HOLDS(dx, 30, 63, 96, 9);
    OK(miopenFindConvolutionBackwardWeightsAlgorithm(handle, Y, dy, X, x, conv, W, dw, 1, &count, &found, NULL, 0, false));
    OK(miopenEnableProfiling(handle, true));
    dw[0] = NAN;
    OK(miopenConvolutionBackwardWeights(handle, &two, Y, dy, X, x, conv, found.bwd_weights_algo, &zero, W, dw, NULL, 0));
    OK(miopenGetKernelTime(handle, &time));
    EXPECT(time > 0);
    HOLDS(dw, 28, 40);

    REFUSED(miopenConvolutionForward(handle, &one, X, NULL, W, w, conv, 0, &zero, Y, y, NULL, 0));
    REFUSED(miopenConvolutionForward(handle, NULL, X, x, W, w, conv, 0, &zero, Y, y, NULL, 0));
    REFUSED(miopenConvolutionForward(NULL, &one, X, x, W, w, conv, 0, &zero, Y, y, NULL, 0));
    REFUSED(miopenConvolutionForward(handle, &one, X, dx, W, w, conv, 0, &zero, Y, dx + 1, NULL, 0));
    REFUSED(miopenConvolutionForwardBias(handle, &one, W, w, &zero, Y, y));
    HOLDS(y, 12, 23, 34);
}

static void bytes_and_transposes(void) {
    const int8_t x[] = {100, -100, 50}, w[] = {100, 2};
    const float real[] = {1, 2}, filter[] = {10, 1};
    int32_t sums[2];
    float y[5];
    OK(miopenConvolutionForward(handle, &one, row(miopenInt8, 3), x, row(miopenInt8, 2), w, conv, 0, &zero, row(miopenInt32, 2), sums, NULL, 0));
    EXPECT(sums[0] == 9800 && sums[1] == -9900);

    int rank, lengths[4];
    OK(miopenInitConvolutionDescriptor(conv, miopenTranspose, 0, 0, 1, 2, 1, 1)), OK(miopenSetTransposeConvOutputPadding(conv, 0, 1));
    OK(miopenGetConvolutionNdForwardOutputDim(conv, row(miopenFloat, 2), row(miopenFloat, 2), &rank, lengths));
    EXPECT(rank == 4 && lengths[3] == 5);
    OK(miopenConvolutionForward(handle, &one, row(miopenFloat, 2), real, row(miopenFloat, 2), filter, conv, 0, &zero, row(miopenFloat, 5), y, NULL, 0));
    HOLDS(y, 10, 1, 20, 2, 0);
}

static void descriptors_give_back_what_they_were_set_to(void) {
    const int lengths[] = {2, 3, 4, 5, 6}, pads[] = {0, 1, 2}, steps[] = {3, 2, 1};
    int read[3][5], count;
    size_t bytes;
    miopenDataType_t type;
    miopenConvolutionMode_t mode;
    miopenTensorDescriptor_t tensor;
    OK(miopenCreateTensorDescriptor(&tensor));
    REFUSED(miopenGetTensorNumBytes(tensor, &bytes));
    REFUSED(miopenSet4dTensorDescriptor(tensor, miopenFloat, 1, -2, 3, 4));
    REFUSED(miopenSet4dTensorDescriptor(tensor, miopenFloat8, 1, 2, 3, 4));
    REFUSED(miopenSetTensorDescriptor(tensor, miopenFloat, -1, lengths, NULL));
    OK(miopenSetNdTensorDescriptorWithLayout(tensor, miopenBFloat16, miopenTensorNDHWC, lengths, 5));
    OK(miopenGetTensorDescriptor(tensor, &type, read[0], read[1])), OK(miopenGetTensorNumBytes(tensor, &bytes));
    EXPECT(type == miopenBFloat16 && bytes == 1440 && read[0][4] == 6 && read[1][1] == 1 && read[1][4] == 3);

    REFUSED(miopenInitConvolutionNdDescriptor(conv, 3, steps, pads, steps, miopenConvolution));
    REFUSED(miopenSetConvolutionGroupCount(conv, 0));
    OK(miopenInitConvolutionNdDescriptor(conv, 3, pads, steps, lengths, miopenGroupConv));
    OK(miopenSetConvolutionAttribute(conv, MIOPEN_CONVOLUTION_ATTRIB_DETERMINISTIC, 1));
    OK(miopenGetConvolutionNdDescriptor(conv, 3, &count, read[0], read[1], read[2], &mode));
    EXPECT(count == 3 && mode == miopenGroupConv && read[0][2] == 2 && read[1][0] == 3 && read[2][2] == 4);
    REFUSED(miopenGetConvolutionNdDescriptor(conv, 4, &count, read[0], read[1], read[2], &mode));
    REFUSED(miopenGetConvolutionNdForwardOutputDim(conv, row(miopenFloat, 9), row(miopenFloat, 2), &count, read[0]));
    EXPECT(strcmp(miopenGetErrorString(miopenStatusBadParm), "miopenStatusBadParm") == 0);
}

int main(void) {
    OK(miopenCreate(&handle)), OK(miopenCreateConvolutionDescriptor(&conv));
    every_call_of_each_direction();
    bytes_and_transposes();
    descriptors_give_back_what_they_were_set_to();
    puts("done");
    return 0;
}
