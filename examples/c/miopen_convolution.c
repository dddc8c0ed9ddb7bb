/* A grouped, strided convolution through MIOpen's interface: Find and a run forward, with a bias, and
 * both gradients in Immediate mode. */
#include <miopen/miopen.h>

#include "sample.h"

#define OK(call) EXPECT((call) == miopenStatusSuccess)

enum { N = 2, C = 8, K = 6, GROUPS = 2, SIDE = 9, TAPS = 3, STRIDE = 2, PAD = 1, OUT = 5 };

/* The images are channels-last. */
static float x[N][SIDE][SIDE][C], w[K][C / GROUPS][TAPS][TAPS], b[K], dy[N][OUT][OUT][K];
static struct { float y[N][OUT][OUT][K], dx[N][SIDE][SIDE][C], dw[K][C / GROUPS][TAPS][TAPS], db[K]; } wanted, got;

static void compute_by_hand(void) {
    for (int n = 0; n < N; n++) for (int i = 0; i < OUT; i++) for (int j = 0; j < OUT; j++) for (int k = 0; k < K; k++) {
        wanted.y[n][i][j][k] = b[k];
        wanted.db[k] += dy[n][i][j][k];
        for (int c = 0; c < C / GROUPS; c++) for (int r = 0; r < TAPS; r++) for (int s = 0; s < TAPS; s++) {
            int row = i * STRIDE + r - PAD, column = j * STRIDE + s - PAD, channel = k / (K / GROUPS) * (C / GROUPS) + c;
            if (row < 0 || row >= SIDE || column < 0 || column >= SIDE) continue;
            wanted.y[n][i][j][k] += x[n][row][column][channel] * w[k][c][r][s];
            wanted.dx[n][row][column][channel] += dy[n][i][j][k] * w[k][c][r][s];
            wanted.dw[k][c][r][s] += dy[n][i][j][k] * x[n][row][column][channel];
        }
    }
}

static miopenTensorDescriptor_t describe(miopenTensorLayout_t layout, int n, int c, int side) {
    const int lengths[] = {n, c, side, side};
    miopenTensorDescriptor_t tensor;
    OK(miopenCreateTensorDescriptor(&tensor));
    OK(miopenSetNdTensorDescriptorWithLayout(tensor, miopenFloat, layout, lengths, 4));
    return tensor;
}

int main(void) {
    const float one = 1, zero = 0;
    fill(&x[0][0][0][0], sizeof x), fill(&w[0][0][0][0], sizeof w), fill(b, sizeof b), fill(&dy[0][0][0][0], sizeof dy);
    compute_by_hand();
    void *on_x = upload(x, sizeof x), *on_w = upload(w, sizeof w), *on_b = upload(b, sizeof b), *on_dy = upload(dy, sizeof dy);
    void *on_y = upload(NULL, sizeof dy), *on_dx = upload(NULL, sizeof x), *on_dw = upload(NULL, sizeof w);

    miopenHandle_t handle;
    miopenConvolutionDescriptor_t convolution;
    int n, k, height, width, count;
    OK(miopenCreate(&handle));
    OK(miopenCreateConvolutionDescriptor(&convolution));
    OK(miopenInitConvolutionDescriptor(convolution, miopenConvolution, PAD, PAD, STRIDE, STRIDE, 1, 1));
    OK(miopenSetConvolutionGroupCount(convolution, GROUPS));
    miopenTensorDescriptor_t desc_x = describe(miopenTensorNHWC, N, C, SIDE), desc_w = describe(miopenTensorNCHW, K, C / GROUPS, TAPS);
    OK(miopenGetConvolutionForwardOutputDim(convolution, desc_x, desc_w, &n, &k, &height, &width));
    EXPECT(n == N && k == K && height == OUT && width == OUT);
    miopenTensorDescriptor_t desc_y = describe(miopenTensorNHWC, N, K, OUT), desc_b = describe(miopenTensorNCHW, 1, K, 1);

    size_t bytes, solutions;
    miopenConvAlgoPerf_t found;
    OK(miopenConvolutionForwardGetWorkSpaceSize(handle, desc_w, desc_x, convolution, desc_y, &bytes));
    void *workspace = upload(NULL, bytes);
    OK(miopenFindConvolutionForwardAlgorithm(
        handle, desc_x, on_x, desc_w, on_w, convolution, desc_y, on_y, 1, &count, &found, workspace, bytes, false));
    OK(miopenConvolutionForward(handle, &one, desc_x, on_x, desc_w, on_w, convolution, found.fwd_algo, &zero, desc_y, on_y, workspace, bytes));
    OK(miopenConvolutionForwardBias(handle, &one, desc_b, on_b, &zero, desc_y, on_y));

    miopenConvSolution_t solution;
    OK(miopenConvolutionBackwardDataGetSolution(handle, desc_y, desc_w, convolution, desc_x, 1, &solutions, &solution));
    OK(miopenConvolutionBackwardDataImmediate(handle, desc_y, on_dy, desc_w, on_w, convolution, desc_x, on_dx, NULL, 0, solution.solution_id));
    OK(miopenConvolutionBackwardWeightsGetSolution(handle, desc_y, desc_x, convolution, desc_w, 1, &solutions, &solution));
    OK(miopenConvolutionBackwardWeightsImmediate(handle, desc_y, on_dy, desc_x, on_x, convolution, desc_w, on_dw, NULL, 0, solution.solution_id));
    OK(miopenConvolutionBackwardBias(handle, &one, desc_y, on_dy, &zero, desc_b, on_b));

    download(got.y, on_y, sizeof got.y), download(got.dx, on_dx, sizeof got.dx);
    download(got.dw, on_dw, sizeof got.dw), download(got.db, on_b, sizeof got.db);
    for (size_t at = 0; at < sizeof got / sizeof(float); at++) EXPECT(((float *)&got)[at] == ((float *)&wanted)[at]);

    release(on_x), release(on_w), release(on_b), release(on_dy), release(on_y), release(on_dx), release(on_dw), release(workspace);
    miopenDestroyTensorDescriptor(desc_x), miopenDestroyTensorDescriptor(desc_w);
    miopenDestroyTensorDescriptor(desc_y), miopenDestroyTensorDescriptor(desc_b);
    miopenDestroyConvolutionDescriptor(convolution), miopenDestroy(handle);
    puts("the convolution and its gradients are right");
    return 0;
}
