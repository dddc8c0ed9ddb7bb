// Times CUB on the cases of some array suites, on the data and by the method of wootz's array_sweep.
//
//     nvcc -O3 -std=c++17 -arch=sm_90a bench/cub.cu -o cub && ./cub bench/suites/array-gpu.tsv
//
// With -DFAMILY=1 to 4 it holds only some algorithms, so that the parts can compile side by side.
// An argument that does not end in .tsv keeps only the cases whose name contains it. Each line has:
// case, microseconds, billions of items a second, CUB's fastest way. Other cases are left out.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <type_traits>
#include <vector>

#include <cub/cub.cuh>

#ifndef FAMILY
#define FAMILY 0
#endif
#define HAS_FAMILY(number) (FAMILY == 0 || FAMILY == number)

using u8 = uint8_t;
using u32 = uint32_t;
using u64 = unsigned long long;

constexpr double SAMPLE_SECONDS = 3e-3;
constexpr int MOST_RUNS = 100;
constexpr int SAMPLES = 3;

void check(cudaError_t status) {
    if (status != cudaSuccess) {
        fprintf(stderr, "error: %s\n", cudaGetErrorString(status));
        exit(2);
    }
}

struct Case {
    std::string name, algorithm, dtype;
    std::map<std::string, std::string> settings;

    std::string text(const std::string& key) const {
        return settings.count(key) ? settings.at(key) : "";
    }

    // A whole number, or a power as in 2^20. CUB is fastest with 32-bit counts.
    int count(const std::string& key, int otherwise = 0) const {
        int base = otherwise, power = 1;
        sscanf(text(key).c_str(), "%d^%d", &base, &power);
        return int(std::pow(base, power));
    }

    bool is(const char* its_algorithm, const char* its_dtype) const {
        return algorithm == its_algorithm && dtype == its_dtype;
    }
};

__host__ __device__ u64 hash(u64 seed, u64 index) {
    u64 bits = seed + (index + 1) * 0x9e3779b97f4a7c15;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111eb;
    return bits ^ bits >> 31;
}

enum Data { UNIFORM, FEW, SORTED, REVERSED, CONSTANT, SKEWED, RUNS, FLAGS, POSITIONS };

// `amount` is the number of distinct values, the mean length of a run, or the percentage of flags.
template <class T>
__global__ void fill(T* items, u64 count, Data data, u64 amount, u64 seed) {
    const u64 index = blockIdx.x * u64(blockDim.x) + threadIdx.x, step = ~0ull / count;
    if (index >= count) return;
    const u64 random = hash(seed, index);
    u64 fraction = data == CONSTANT ? hash(seed, 0) : random;
    if (data == SORTED) fraction = step * index + random % step;
    if (data == REVERSED) fraction = step * (count - 1 - index) + random % step;
    if (data == RUNS) {
        fraction = hash(seed, index / amount + (index % amount >= hash(3, index / amount) % amount));
    }
    T item;
    if constexpr (std::is_floating_point_v<T>) {
        item = (double(fraction >> 11) / double(1ull << 52) - 1) / (data == SKEWED ? 1 << (random & 15) : 1);
        if (data == FEW) item = T((random >> 32) * amount >> 32) - T(amount / 2);
    } else {
        item = fraction >> (64 - 8 * sizeof(T)) >> (data == SKEWED ? random % (8 * sizeof(T)) : 0);
        if (data == FEW) item = (random >> 32) * amount >> 32;
    }
    items[index] = data == FLAGS ? T(random % 100 < amount) : data == POSITIONS ? T(index) : item;
}

// One case's memory, and its best time so far.
class Trial {
public:
    const Case& of;
    const int n;
    // Of the rows or segments; null for one sequence.
    int* offsets = nullptr;
    int segments = 0;

    explicit Trial(const Case& of) : of(of), n(of.count("n")) {}

    ~Trial() {
        if (way) printf("%s\t%.2f\t%.2f\t%s\n", of.name.c_str(), best * 1e6, n / best / 1e9, way);
        fflush(stdout);
        for (void* block : blocks) check(cudaFree(block));
    }

    template <class T>
    T* room(size_t count) {
        blocks.push_back(nullptr);
        check(cudaMalloc(&blocks.back(), std::max<size_t>(count, 1) * sizeof(T)));
        return static_cast<T*>(blocks.back());
    }

    template <class T>
    const T* input(Data data, u64 amount, u64 seed) {
        T* items = room<T>(n);
        fill<<<n / 256 + 1, 256>>>(items, n, data, amount, seed);
        return items;
    }

    // As the case's settings describe it.
    template <class T>
    const T* input() {
        const std::map<std::string, Data> named = {
            {"sorted", SORTED}, {"reversed", REVERSED}, {"constant", CONSTANT}, {"skewed", SKEWED}};
        const auto found = named.find(of.text("data"));
        const int distinct = of.count("distinct");
        return input<T>(distinct ? FEW : found == named.end() ? UNIFORM : found->second, distinct, 8);
    }

    const u32* keys_in_runs() { return input<u32>(RUNS, of.count("run", 8), 4); }

    // Whether there are rows or segments.
    bool cut() {
        const u64 mean = of.count("segment", of.count("row"));
        if (mean == 0) return false;
        const std::string lengths = of.text("lengths");
        const bool is_random = lengths == "random", is_mixed = lengths == "mixed";
        segments = (n + mean - 1) / mean;
        std::vector<int> bounds(segments + 1);
        for (int index = 0; index < segments; ++index) {
            const u64 len = is_random  ? hash(0, index) % (2 * mean + 1)
                            : is_mixed ? hash(0, index) % (12 * mean + 1) >> hash(1, index) % 12
                                       : mean;
            bounds[index + 1] = index + 1 == segments ? n : std::min<u64>(n, bounds[index] + len);
        }
        offsets = room<int>(bounds.size());
        check(cudaMemcpy(offsets, bounds.data(), bounds.size() * sizeof(int), cudaMemcpyHostToDevice));
        return true;
    }

    // `call` takes CUB's temporary storage and its size. The storage is allocated beforehand.
    template <class Call>
    void time(const char* name, Call call) {
        size_t bytes = 0;
        check(call(nullptr, bytes));
        void* storage = room<u8>(bytes);
        const auto seconds = [&](int runs) {
            cudaEvent_t start, end;
            check(cudaEventCreate(&start));
            check(cudaEventCreate(&end));
            check(cudaEventRecord(start));
            for (int run = 0; run < runs; ++run) check(call(storage, bytes));
            check(cudaEventRecord(end));
            check(cudaEventSynchronize(end));
            float milliseconds;
            check(cudaEventElapsedTime(&milliseconds, start, end));
            check(cudaEventDestroy(start));
            check(cudaEventDestroy(end));
            return milliseconds / 1e3 / runs;
        };
        seconds(1);
        const double once = seconds(1);
        for (int sample = 0; sample < SAMPLES && once < 3 * best; ++sample) {
            const double mean = seconds(std::clamp(int(SAMPLE_SECONDS / once), 2, MOST_RUNS));
            if (mean < best) best = mean, way = name;
        }
    }

private:
    std::vector<void*> blocks;
    double best = INFINITY;
    const char* way = nullptr;
};

#define TIME(function, ...) \
    t.time(#function, [&](void* storage, size_t& bytes) { return cub::function(storage, bytes, __VA_ARGS__); })

template <class T>
void reduce(Trial& t) {
    const T* from = t.input<T>();
    T* to = t.room<T>(t.n);
    if (t.cut()) return TIME(DeviceSegmentedReduce::Sum, from, to, t.segments, t.offsets, t.offsets + 1);
    TIME(DeviceReduce::Sum, from, to, t.n);
}

template <class T>
void argmax(Trial& t) {
    const T* from = t.input<T>();
    T* best = t.room<T>(1);
    auto* index = t.room<long long>(1);
    if (!t.cut()) TIME(DeviceReduce::ArgMax, from, best, index, t.n);
}

template <class T, class Into>
void scan(Trial& t) {
    const T* from = t.input<T>();
    Into* to = t.room<Into>(t.n);
    if (t.cut()) return;
    if constexpr (std::is_same_v<T, Into>) {
        TIME(DeviceScan::InclusiveSum, from, to, t.n);
    } else {
        TIME(DeviceScan::InclusiveScanInit, from, to, cuda::std::plus<>{}, Into(0), t.n);
    }
}

template <class T>
void fold_by_key(Trial& t, bool is_scan) {
    const u32* keys = t.keys_in_runs();
    const T* from = t.input<T>();
    T* to = t.room<T>(t.n);
    u32 *unique = t.room<u32>(t.n), *count = t.room<u32>(1);
    if (is_scan) return TIME(DeviceScan::InclusiveSumByKey, keys, from, to, t.n);
    TIME(DeviceReduce::ReduceByKey, keys, unique, from, to, count, cuda::std::plus<>{}, t.n);
}

struct IsOdd {
    __device__ bool operator()(u32 item) const { return item & 1; }
};

template <class T>
void compact(Trial& t) {
    const std::string& algorithm = t.of.algorithm;
    const T* from = algorithm == "unique-consecutive" || algorithm == "run-lengths" ? t.keys_in_runs() : t.input<T>();
    const u8* flags = t.input<u8>(FLAGS, t.of.count("percent", 50), 2);
    T* to = t.room<T>(t.n);
    int* count = t.room<int>(1);
    auto* lengths = t.room<long long>(t.n);
    if (algorithm == "select") TIME(DeviceSelect::Flagged, from, flags, to, count, t.n);
    if (algorithm == "select-if") TIME(DeviceSelect::If, from, to, count, t.n, IsOdd{});
    if (algorithm == "partition") TIME(DevicePartition::Flagged, from, flags, to, count, t.n);
    if (algorithm == "unique-consecutive") TIME(DeviceSelect::Unique, from, to, count, t.n);
    if (algorithm == "run-lengths") TIME(DeviceRunLengthEncode::Encode, from, to, lengths, count, t.n);
}

// CUB gets its fastest form: 32-bit counters, and bounds no wider than 32 bits.
template <class T, class Level>
void histogram(Trial& t, Level low, Level high) {
    const T* from = t.input<T>();
    const int bins = t.of.count("bins", 256), distinct = t.of.count("distinct");
    if (distinct) low = std::is_floating_point_v<T> ? -(distinct / 2) : 0, high = low + distinct;
    u32* counts = t.room<u32>(bins);
    TIME(DeviceHistogram::HistogramEven, from, counts, bins + 1, low, high, t.n);
}

template <class T>
void merge(Trial& t) {
    // Each half of the items is sorted by itself.
    const int half = t.n / 2;
    T *first = t.room<T>(half), *second = t.room<T>(t.n - half), *to = t.room<T>(t.n);
    fill<<<half / 256 + 1, 256>>>(first, half, SORTED, 0, 6);
    fill<<<half / 256 + 1, 256>>>(second, t.n - half, SORTED, 0, 5);
    TIME(DeviceMerge::MergeKeys, first, half, second, t.n - half, to);
}

// Without `Value`, keys alone. An argsort gets its indices ready-made, and sorts the keys too.
template <bool SEGMENTED, class T, class Value = void>
void sort(Trial& t) {
    t.cut();
    const T* from = t.input<T>();
    T* to = t.room<T>(t.n);
    [[maybe_unused]] const int *begins = t.offsets, *ends = SEGMENTED ? begins + 1 : nullptr;
    if constexpr (std::is_void_v<Value> && SEGMENTED) {
        TIME(DeviceSegmentedSort::SortKeys, from, to, t.n, t.segments, begins, ends);
        TIME(DeviceSegmentedRadixSort::SortKeys, from, to, t.n, t.segments, begins, ends);
    } else if constexpr (std::is_void_v<Value>) {
        TIME(DeviceRadixSort::SortKeys, from, to, t.n);
    } else {
        const Value* values = t.input<Value>(POSITIONS, 0, 0);
        Value* carried = t.room<Value>(t.n);
        if constexpr (SEGMENTED) {
            TIME(DeviceSegmentedSort::StableSortPairs, from, to, values, carried, t.n, t.segments, begins, ends);
            TIME(DeviceSegmentedRadixSort::SortPairs, from, to, values, carried, t.n, t.segments, begins, ends);
        } else {
            TIME(DeviceRadixSort::SortPairs, from, to, values, carried, t.n);
        }
    }
}

// Only the types that the suites have, since each takes seconds to compile.
void run(const Case& c) {
    Trial t(c);
    if (c.count("column") || c.text("values") == "u64") return;
    [[maybe_unused]] const bool widens = !c.text("into").empty();
    [[maybe_unused]] const bool is_cut = c.count("segment") || c.count("row");
#if HAS_FAMILY(1)
    if (c.is("reduce", "u32") && !widens) reduce<u32>(t);
    if (c.is("reduce", "f32") && !widens) reduce<float>(t);
    if (c.is("argmax", "f32")) argmax<float>(t);
    if (c.is("scan", "u32") && !widens) scan<u32, u32>(t);
    if (c.is("scan", "u32") && c.text("into") == "u64") scan<u32, u64>(t);
    if (c.is("scan", "u64") && !widens) scan<u64, u64>(t);
    if (c.is("scan", "f32") && !widens) scan<float, float>(t);
    if (c.is("reduce-by-key", "f32") && !widens) fold_by_key<float>(t, false);
    if (c.is("scan-by-key", "f32") && !widens) fold_by_key<float>(t, true);
#endif
#if HAS_FAMILY(2)
    for (const char* algorithm : {"select", "select-if", "partition", "unique-consecutive", "run-lengths"}) {
        if (c.is(algorithm, "u32")) compact<u32>(t);
    }
    if (c.is("histogram", "u8")) histogram<u8, int>(t, 0, 256);
    if (c.is("histogram", "u32")) histogram<u32, u32>(t, 0, UINT32_MAX);
    if (c.is("histogram", "f32")) histogram<float, float>(t, -1, 1);
    if (c.is("merge", "u32")) merge<u32>(t);
#endif
#if HAS_FAMILY(3)
    if (c.is("sort", "u8") && !is_cut) sort<false, u8>(t);
    if (c.is("sort", "u32") && !is_cut) sort<false, u32>(t);
    if (c.is("sort", "u64") && !is_cut) sort<false, u64>(t);
    if (c.is("sort", "f32") && !is_cut) sort<false, float>(t);
    if (c.is("sort-by-key", "u32") && !is_cut) sort<false, u32, u32>(t);
    if (c.is("argsort", "f32") && !is_cut) sort<false, float, u64>(t);
#endif
#if HAS_FAMILY(4)
    if (c.is("sort", "u32") && is_cut) sort<true, u32>(t);
    if (c.is("sort", "f32") && is_cut) sort<true, float>(t);
    if (c.is("sort-by-key", "u32") && is_cut) sort<true, u32, u32>(t);
#endif
}

Case parse(const std::string& line) {
    Case c;
    std::istringstream cells(line);
    cells >> c.name >> c.algorithm >> c.dtype >> std::ws;
    for (std::string key; getline(cells, key, '=');) getline(cells, c.settings[key], ',');
    return c;
}

int main(int count, char** arguments) {
    std::vector<std::string> suites, filters;
    for (const std::string argument : std::vector<char*>(arguments + 1, arguments + count)) {
        const bool is_suite = argument.size() > 4 && argument.substr(argument.size() - 4) == ".tsv";
        (is_suite ? suites : filters).push_back(argument);
    }
    for (const std::string& suite : suites) {
        std::ifstream file(suite);
        std::string line;
        if (!getline(file, line)) {
            fprintf(stderr, "error: cannot read %s\n", suite.c_str());
            return 2;
        }
        while (getline(file, line)) {
            const Case c = parse(line);
            const auto matches = [&](const std::string& part) { return c.name.find(part) != c.name.npos; };
            if (filters.empty() || std::any_of(filters.begin(), filters.end(), matches)) run(c);
        }
    }
}
