// y = a * x + y, a tile in each block. One text for CUDA and HIP.
#include "wootz/tile.cuh"

constexpr int THREADS = 256, ITEMS = 4, TILE = THREADS * ITEMS;

extern "C" __global__ void saxpy(long long len, float a, const float* x, float* y) {
    long long first = static_cast<long long>(blockIdx.x) * TILE;
    int count = len - first < TILE ? len - first : TILE;
    float xs[ITEMS], ys[ITEMS];
    wootz::tile::load_blocked<THREADS>(x + first, xs, count);
    wootz::tile::load_blocked<THREADS>(y + first, ys, count);
    for (int i = 0; i < ITEMS; ++i) ys[i] += a * xs[i];
    wootz::tile::store_blocked<THREADS>(y + first, ys, count);
}
