// The running sums of rows. A block takes a row, and carries its total from one tile to the next.
#include "wootz/collectives.cuh"

constexpr int THREADS = 128, ITEMS = 8, TILE = THREADS * ITEMS;

struct Shared {
    wootz::tile::ExchangeStorage<int, THREADS, ITEMS> exchange;
    wootz::block::ScanStorage<int, THREADS> scan;
};

extern "C" __global__ void scan_rows(long long len, const int* values, int* sums) {
    Shared& shared = wootz::static_shared<Shared>();
    values += blockIdx.x * len, sums += blockIdx.x * len;
    int carried = 0;
    for (long long first = 0; first < len; first += TILE) {
        int count = len - first < TILE ? len - first : TILE, items[ITEMS];
        wootz::tile::load_blocked(shared.exchange, values + first, items, count);
        // The scan has barriers of its own, so the exchange's storage is free again after it.
        carried += wootz::block::inclusive_scan_after(shared.scan, items, wootz::op::Sum{}, [&](int) { return carried; });
        wootz::tile::store_blocked(shared.exchange, sums + first, items, count);
        __syncthreads();
    }
}
