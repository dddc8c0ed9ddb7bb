// A block counts a share of some rows' samples in shared memory, and adds that to their counts.
#include "bins.cuh"
#include "wootz/atomics.cuh"
#include "wootz/rank.cuh"

namespace wootz {

// The samples of one row that fall to a thread: every `stride`th pack, and some of those around the packs.
struct Samples {
    static constexpr bool PACKED = decltype(Params::values)::PACKED;
    static constexpr int WIDTH = PACKED ? 16 / sizeof(Sample) : 1;
    decltype(Params{}.values.row(0)) row;
    i64 len, mine, stride;
    int head = 0, left = 0;
    const u8* next;
    // As whole words, since narrow samples would each take a register.
    typename WordsOf<sizeof(Sample) * WIDTH>::Type held[UNROLL];

    // Starts the first loads, which are under way while the block prepares.
    WOOTZ_FN Samples(decltype(row) row, i64 len, i64 mine, i64 stride) : row(row), len(len), mine(mine), stride(stride) {
        if constexpr (PACKED) head = op::min<i64>(-reinterpret_cast<u64>(row.first) % 16 / sizeof(Sample), len);
        left = u64((len - head) / WIDTH - mine + stride - 1) / u64(stride);
        next = reinterpret_cast<const u8*>(&row[head + mine * WIDTH]);
        load();
    }

    WOOTZ_FN void load() {
        WOOTZ_UNROLL for (int u = 0; u < UNROLL; ++u, next += stride * (PACKED ? 16 : row.step)) {
            if (u < left) held[u] = load_words<WIDTH>(reinterpret_cast<const Sample*>(next));
        }
    }

    // A pack's slots are all found first, since the compiler moves no load past an atomic.
    template <class Find, class Count> WOOTZ_FN void count(Find find, Count count) {
        for (; left > 0; left -= UNROLL, load()) {
            WOOTZ_UNROLL for (int u = 0; u < UNROLL; ++u) {
                if (u >= left) break;
                auto pack = bit_cast<Pack<Sample, WIDTH>>(held[u]);
                Position slots[WIDTH];
                WOOTZ_UNROLL for (int i = 0; i < WIDTH; ++i) slots[i] = find(pack[i]);
                WOOTZ_UNROLL for (Position slot : slots) count(slot);
            }
        }
        int loose = head + (len - head) % WIDTH;
        WOOTZ_NO_UNROLL for (i64 i = mine; i < loose; i += stride) count(find(row[i < head ? i : len - loose + i]));
    }
};

template <class T> WOOTZ_FN T* shared_at(i64 offset) { return reinterpret_cast<T*>(shared_memory<u8[SHARED_BYTES]>() + offset); }

WOOTZ_FN void add_count(const Params& params, i64 row, Position position, u32 count) {
    if (Position(position - 1) >= Position(params.counts.len)) return;
    i64& total = params.counts.row(row)[position - 1];
    if (params.alone) total = count;
    else if (count != 0) atomic::add(reinterpret_cast<u64*>(&total), count);
}

// A block's rows and window of positions, and a thread's place in them.
struct Task {
    i64 first_row;
    Position first_slot;
    // A thread that is left over has the last row, and no samples.
    u32 rows, row, lane, lanes;
    bool idle;

    WOOTZ_FN i64 my_row() const { return first_row + row; }

    template <class Work> WOOTZ_FN void for_my_share(u32 count, Work work) const {
        WOOTZ_NO_UNROLL for (u32 i = idle ? count : lane; i < count; i += lanes) work(i);
    }
};

template <class Count> WOOTZ_FN void count_by_table(const Params& params, const Task& task, Samples& samples, Count count) {
    u32 bins = params.counts.len;
    Key* keys = shared_at<Key>(params.keys_at) + task.row * (bins + 1);
    // These two are among the counters' zeros.
    u32 &uneven = *shared_at<u32>(params.flags_at), &unreachable = shared_at<u32>(params.flags_at)[1 + task.row];
    Edges edges(params, task.my_row());
    u32 missed = 0;
    task.for_my_share(bins + 1, [&](u32 k) { missed += !least_reaching(edges[k], edges.is_strict(k), keys[k]); });
    __syncthreads();
    EdgeTable<Key> table(keys, shared_at<u16>(params.directory_at) + task.row * (bins + 2), bins, 0);
    if (missed != 0) atomic::add(&unreachable, missed);
    task.for_my_share(bins + 1, [&](u32 k) {
        if (table.cell(keys[k]) != k) atomic::bit_or(&uneven, 1);
    });
    __syncthreads();
    table.reachable = bins + 1 - unreachable;
    if (!uneven) return samples.count([&](Sample x) { return table.position_by_cell(convert<Key>(x)); }, count);
    task.for_my_share(bins + 2, [&](u32 entry) { table.write_directory(entry); });
    __syncthreads();
    samples.count([&](Sample x) { return table.position_by_directory(convert<Key>(x)); }, count);
}

WOOTZ_FN void count_task(const Params& params, const Task& task, Samples& samples) {
    u32 slots = params.slots, copies = params.copies, slot_stride = params.slot_stride, row_stride = params.row_stride;
    // Lanes have copies of the counters in banks of their own, as far as there is room.
    u8* counters = shared_at<u8>(4 * (task.row * row_stride + (task.lane & (copies - 1))));
    u32* owners = shared_at<u32>(params.flags_at);
    auto count = [&](Position slot) { atomic::add(reinterpret_cast<u32*>(counters + u32(slot) * (4 * slot_stride)), 1); };
    auto count_in_window = [&](Position slot) {
        if (slot - task.first_slot < slots) count(slot - task.first_slot);
    };
    if constexpr (METHOD == Method::Table) {
        count_by_table(params, task, samples, count);
    } else if constexpr (METHOD == Method::Values) {
        __syncthreads();
        samples.count([](Sample x) { return bit_cast<Rank<Sample>>(x); }, [&](Position bits) { sizeof(Sample) == 1 ? count(bits) : count_in_window(bits); });
    } else if constexpr (METHOD == Method::Windows) {
        __syncthreads();
        samples.count(EdgeSearch(Edges(params, task.my_row())), count_in_window);
    } else {
        __syncthreads();
        samples.count(EdgeSearch(Edges(params, task.my_row())), [&](Position position) {
            // The first position that comes to a counter keeps it, which is likely a frequent one.
            u32 slot = position & (slots - 1), name = (position >> (__ffs(slots) - 1)) + 1, owner = owners[slot];
            if (owner == 0) owner = atomic::compare_exchange(&owners[slot], 0, name);
            if (owner == 0 || owner == name) count(slot);
            else add_count(params, task.my_row(), position, 1);
        });
    }
    __syncthreads();
    for (u32 i = threadIdx.x; i < task.rows * slots; i += THREADS) {
        u32 row = i / slots, slot = i % slots, total = 0;
        const u32* first = shared_at<u32>(0) + row * row_stride + slot * slot_stride;
        for (u32 copy = 0; copy < copies; ++copy) total += first[(copy + i) & (copies - 1)];
        Position position = task.first_slot + slot;
        if constexpr (METHOD == Method::Values) position = EdgeSearch(Edges(params, task.first_row + row))(bit_cast<Sample>(Rank<Sample>(position)));
        if constexpr (METHOD == Method::Cache) position += Position(owners[slot] - 1) * slots;
        add_count(params, task.first_row + row, position, total);
    }
}

WOOTZ_ARRAY_KERNEL(wootz_histogram, BLOCKS) {
    i64 first_row = 0, end_row = params.rows;
#if defined(EVEN_BINS)
    if (params.scalar_count > 2) first_row = params.first_scalar / 2, end_row = op::min<i64>(end_row, first_row + sizeof params.bounds / 16);
#endif
    u32 group = params.group, lanes = THREADS / group, windows = params.windows, shares = params.shares;
    u32 row = params.interleaved ? threadIdx.x % group : threadIdx.x / lanes;
    u32 lane = params.interleaved ? threadIdx.x / group : threadIdx.x % lanes;
    u32 window = blockIdx.x % windows, share = blockIdx.x / windows % shares;
    i64 rows_at_once = i64(gridDim.x / windows / shares) * group;
    for (first_row += i64(blockIdx.x / windows / shares) * group; first_row < end_row; first_row += rows_at_once) {
        u32 rows = op::min<i64>(group, end_row - first_row);
        Task task = {first_row, Position(window * params.slots), rows, op::min(row, rows - 1), lane, lanes, row >= rows || lane >= lanes};
        Samples samples(params.values.row(task.my_row()), task.idle ? 0 : params.values.len, task.idle ? 0 : share * lanes + lane, shares * lanes);
        for (int i = threadIdx.x; i < params.keys_at / 16; i += THREADS) shared_at<Pack<u32, 4>>(0)[i] = {};
        count_task(params, task, samples);
        __syncthreads();
    }
}

}  // namespace wootz
