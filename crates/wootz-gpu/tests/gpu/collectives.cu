// Every collective, against plain loops over the same random words.
#include "wootz/collectives.cuh"

using namespace wootz;

// No power of two, and several warps of either width.
constexpr int BLOCK = 192;

struct Report { u32 failed_line, checks, tickets; };

// A map x * factor + offset. Composing them does not commute, and six bytes are no whole words.
struct Map { u16 factor, offset, terms; };
WOOTZ_FN bool operator==(Map a, Map b) { return a.factor == b.factor && a.offset == b.offset && a.terms == b.terms; }
struct Compose {
    WOOTZ_FN Map operator()(Map a, Map b) const { return {u16(u32(a.factor) * b.factor), u16(u32(a.offset) * b.factor + b.offset), u16(a.terms + b.terms)}; }
};

#define CHECK(condition) check(condition, __LINE__)
#define EACH(i) for (int i = 0; i < N; ++i)

struct Test {
    const u32* words;
    u32* scratch;
    Report* report;

    WOOTZ_FN void check(bool holds, u32 line) const {
        atomic::add(&report->checks, 1);
        if (!holds) atomic::max(&report->failed_line, line);
    }

    WOOTZ_FN Map map(int i) const { return {u16(words[i] | 1), u16(words[i] >> 16), 1}; }

    WOOTZ_FN Map composed(int begin, int end, Map total = {1, 0, 0}) const {
        WOOTZ_NO_UNROLL for (int i = begin; i < end; ++i) total = Compose{}(total, map(i));
        return total;
    }

    // Each tile's own storage, which is free for use.
    template <class Storage, int THREADS> static WOOTZ_FN Storage& storage() {
        __syncthreads();
        return shared_memory<Storage[BLOCK / THREADS]>()[threadIdx.x / THREADS];
    }

    // Where a stable sort of the first `count` words puts one of them.
    template <class Less> static WOOTZ_FN int sorted_place(const u32* from, int count, int index, Less less) {
        int place = 0;
        WOOTZ_NO_UNROLL for (int i = 0; i < count; ++i) place += i < index ? !less(from[index], from[i]) : less(from[i], from[index]);
        return place;
    }

    WOOTZ_FN void votes() const {
        int lane = warp::lane();
        warp::Mask thirds = warp::ballot(lane % 3 == 1);
        CHECK(warp::count(thirds & warp::lanes_below()) == (lane + 1) / 3);
        CHECK(warp::first(thirds) == 1 && warp::last(thirds) == (WARP_SIZE == 32 ? 31 : 61));
        CHECK(warp::any(lane == WARP_SIZE - 1) && !warp::all(lane > 0) && warp::all(true) && !warp::any(false));
        CHECK(warp::shuffle_xor(map(threadIdx.x), 5) == map(threadIdx.x ^ 5));
    }

    template <int WIDTH> WOOTZ_FN void lanes() const {
        int me = threadIdx.x, first = me - me % WIDTH, end = first + WIDTH;
        CHECK(warp::shuffle<WIDTH>(map(me), 3) == map(first + 3));
        CHECK(warp::shuffle_up<WIDTH>(map(me), 2) == map(me - 2 < first ? me : me - 2));
        CHECK(warp::shuffle_down<WIDTH>(map(me), 3) == map(me + 3 < end ? me + 3 : me));
        CHECK(warp::reduce<WIDTH>(map(me), Compose{}) == composed(first, end));
        CHECK(warp::inclusive_scan<WIDTH>(map(me), Compose{}) == composed(first, me + 1));
        CHECK(warp::exclusive_scan<WIDTH>(map(me), map(0), Compose{}) == composed(first, me, map(0)));
        CHECK(warp::reduce<WIDTH>(me - 9, op::Sum{}) == (first + end - 19) * WIDTH / 2);
        CHECK(warp::reduce<WIDTH>(me - 9, op::Least{}) == first - 9);
        CHECK(warp::reduce<WIDTH>(u32(me), op::Greatest{}) == u32(end - 1));
        CHECK(warp::reduce<WIDTH>(u8(200), op::Sum{}) == u8(200 * WIDTH));
        auto is_head = [&](int i) { return words[i] % 5 == 0; };
        int head = me, next = me + 1;
        while (head > first && !is_head(head)) --head;
        while (next < end && !is_head(next)) ++next;
        CHECK(warp::segmented_scan<WIDTH>(map(me), is_head(me), Compose{}) == composed(head, me + 1));
        CHECK(warp::segmented_reduce<WIDTH>(map(me), is_head(me), Compose{}) == composed(head, next));
    }

    template <int N> WOOTZ_FN void scans() const {
        auto fresh = [&]() -> auto& { return storage<block::ScanStorage<Map, BLOCK>, BLOCK>(); };
        int me = threadIdx.x;
        Map all = composed(0, BLOCK), start = map(7), items[N];
        CHECK(block::reduce(fresh(), map(me), Compose{}) == all);
        auto scanned = block::inclusive_scan(fresh(), map(me), Compose{});
        CHECK(scanned.value == composed(0, me + 1) && scanned.total == all);
        scanned = block::exclusive_scan(fresh(), map(me), start, Compose{});
        CHECK(scanned.value == composed(0, me, start) && scanned.total == all);
        all = composed(0, BLOCK * N);
        auto prefix = [&](Map total) { return warp::all(total == all) && warp::lane() == 0 ? start : Map{}; };
        WOOTZ_NO_UNROLL for (int form = 0; form < 4; ++form) {
            EACH(i) items[i] = map(me * N + i);
            CHECK(block::reduce(fresh(), items, Compose{}) == all);
            CHECK(all == (form == 0   ? block::inclusive_scan(fresh(), items, Compose{})
                          : form == 1 ? block::inclusive_scan_after(fresh(), items, Compose{}, prefix)
                          : form == 2 ? block::exclusive_scan(fresh(), items, start, Compose{})
                                      : block::exclusive_scan_after(fresh(), items, Compose{}, prefix)));
            EACH(i) CHECK(items[i] == composed(0, me * N + i + (form < 2), form == 0 ? Map{1, 0, 0} : start));
        }
    }

    template <int THREADS, int N> WOOTZ_FN void moves(int count, int skew) const {
        auto fresh = [&]() -> auto& { return storage<tile::ExchangeStorage<u32, THREADS, N>, THREADS>(); };
        int me = tile::member<THREADS>(), start = (threadIdx.x - me) * N + skew, ranks[N];
        const u32* from = words + start;
        u32 *to = scratch + start, items[N];
        auto holds = [&](bool striped, bool reversed = false) {
            bool all = true;
            EACH(i) {
                int place = striped ? me + i * THREADS : me * N + i, source = reversed ? THREADS * N - 1 - place : place;
                all &= items[i] == (source < count ? from[source] : 7);
            }
            return all;
        };
        auto stores = [&](auto store) {
            __syncthreads();
            EACH(i) to[me * N + i] = 9;
            __syncthreads(), store(), __syncthreads();
            bool all = true;
            EACH(i) all &= to[me * N + i] == (me * N + i < count ? from[me * N + i] : 9);
            return all;
        };
        tile::load_striped<THREADS>(from, items, count, 7), CHECK(holds(true));
        CHECK(stores([&] { tile::store_striped<THREADS>(to, items, count); }));
        tile::load_blocked<THREADS>(from, items, count, 7), CHECK(holds(false));
        CHECK(stores([&] { tile::store_blocked<THREADS>(to, items, count); }));
        tile::load_blocked(fresh(), from, items, count, 7), CHECK(holds(false));
        CHECK(stores([&] { tile::store_blocked(fresh(), to, items, count); }));
        tile::to_striped(fresh(), items), CHECK(holds(true));
        tile::to_blocked(fresh(), items), CHECK(holds(false));
        EACH(i) ranks[i] = THREADS * N - 1 - (me * N + i);
        tile::scatter_to_blocked(fresh(), items, ranks), CHECK(holds(false, true));
        tile::scatter_to_striped(fresh(), items, ranks), CHECK(holds(true));
    }

    template <int THREADS, int N> WOOTZ_FN void neighbours(const u32* outside) const {
        auto fresh = [&]() -> auto& { return storage<tile::NeighbourStorage<u32, THREADS>, THREADS>(); };
        int me = tile::member<THREADS>();
        const u32* from = words + (threadIdx.x - me) * N;
        u32 items[N];
        bool flags[N];
        auto reset = [&]() -> auto& { return tile::load_blocked<THREADS>(from, items), items; };
        auto has = [&](int i) { return u32(me * N + i) < THREADS * N || outside; };
        auto at = [&](int i, u32 otherwise) { return u32(me * N + i) < THREADS * N ? from[me * N + i] : otherwise; };
        auto minus = [](u32 a, u32 b) { return a - b; };
        auto rises = [](u32 a, u32 b) { return a < b; };
        u32 beyond = outside ? *outside : 0;
        CHECK(tile::shuffle(fresh(), me, me - 3) == u32(me + THREADS - 3) % THREADS);
        tile::shift_up(fresh(), reset(), 7);
        EACH(i) CHECK(items[i] == at(i - 1, 7));
        tile::shift_down(fresh(), reset(), 7);
        EACH(i) CHECK(items[i] == at(i + 1, 7));
        tile::subtract_left(fresh(), reset(), minus, outside);
        EACH(i) CHECK(items[i] == at(i, 0) - at(i - 1, beyond));
        tile::subtract_right(fresh(), reset(), minus, outside);
        EACH(i) CHECK(items[i] == at(i, 0) - at(i + 1, beyond));
        tile::flag_heads(fresh(), reset(), flags, rises, outside);
        EACH(i) CHECK(flags[i] == !(has(i - 1) && at(i - 1, beyond) < items[i]));
        tile::flag_tails(fresh(), reset(), flags, rises, outside);
        EACH(i) CHECK(flags[i] == !(has(i + 1) && items[i] < at(i + 1, beyond)));
    }

    template <int THREADS, int N> WOOTZ_FN void histograms() const {
        int me = tile::member<THREADS>(), bins[N];
        const u32* from = words + (threadIdx.x - me) * N;
        auto& counts = storage<u32[11], THREADS>();
        EACH(i) bins[i] = from[me * N + i] % 16 - 2;
        tile::histogram<THREADS>(counts, bins);
        tile::add_to_histogram<THREADS>(counts, bins);
        u32 expected = 0;
        WOOTZ_NO_UNROLL for (int i = 0; i < THREADS * N; ++i) expected += from[i] % 16 - 2 == u32(me % 11);
        CHECK(counts[me % 11] == 2 * expected);
    }

    template <int THREADS, int N> WOOTZ_FN void merge_sorts(int count) const {
        int me = tile::member<THREADS>();
        const u32* from = words + (threadIdx.x - me) * N;
        auto less = [](u32 a, u32 b) { return a % 64 > b % 64; };
        u32 alone[N], keys[N];
        u16 values[N];
        EACH(i) alone[i] = keys[i] = from[values[i] = me * N + i];
        tile::merge_sort(storage<tile::MergeSortStorage<u32, THREADS, N>, THREADS>(), alone, less, count);
        tile::merge_sort_pairs(storage<tile::MergeSortStorage<u32, THREADS, N, u16>, THREADS>(), keys, values, less, count);
        EACH(i) CHECK(me * N + i >= count || (alone[i] == keys[i] && keys[i] == from[values[i]] && sorted_place(from, count, values[i], less) == me * N + i));
    }

    template <int N> WOOTZ_FN void radix_sorts(int count) const {
        int me = threadIdx.x;
        auto number = [](u32 word) { return word % 9 == 0 ? -0.0f : f32(int(word % 41) - 20) / 3; };
        f32 numbers[N];
        u32 keys[N];
        u64 values[N];
        EACH(i) numbers[i] = number(keys[i] = words[values[i] = me * N + i]);
        block::radix_sort_pairs(storage<block::RadixSortStorage<f32, BLOCK, N, u64>, BLOCK>(), numbers, values, {true}, count);
        EACH(i) {
            int place = int(values[i]) < count ? sorted_place(words, count, values[i], [&](u32 a, u32 b) { return number(a) > number(b); }) : values[i];
            CHECK(place == me * N + i && bit_cast<u32>(numbers[i]) == bit_cast<u32>(number(words[values[i]])));
        }
        block::radix_sort(storage<block::RadixSortStorage<u32, BLOCK, N>, BLOCK>(), keys, {false, 3, 12});
        tile::store_blocked<BLOCK>(scratch, keys), __syncthreads();
        EACH(i) CHECK(scratch[sorted_place(words, BLOCK * N, me * N + i, [](u32 a, u32 b) { return (a & 0xff8) < (b & 0xff8); })] == words[me * N + i]);
    }

    template <int N> WOOTZ_FN void ranks() const {
        auto index = [](int i) { return (warp::index() * N + i) * WARP_SIZE + warp::lane(); };
        u32 digits[N], below = 0, equal = 0;
        EACH(i) digits[i] = words[index(i)] % 16;
        auto range = block::radix_rank(storage<block::RankStorage<BLOCK, 4>, BLOCK>(), digits);
        EACH(i) CHECK(int(digits[i]) == sorted_place(words, BLOCK * N, index(i), [](u32 a, u32 b) { return a % 16 < b % 16; }));
        WOOTZ_NO_UNROLL for (int i = 0; i < BLOCK * N; ++i) below += words[i] % 16 < threadIdx.x, equal += words[i] % 16 == threadIdx.x;
        CHECK(range.first == below && range.count == equal);
    }

    template <int N> WOOTZ_FN void runs() const {
        auto& shared = storage<block::RunStorage<int, BLOCK, N>, BLOCK>();
        auto length = [&](int run) { return words[run] % 50 == 0 ? 90 : words[run] % 3; };
        int values[N], items[3];
        u32 lengths[N], places[3], all = 0;
        EACH(i) lengths[i] = length(values[i] = threadIdx.x * N + i);
        WOOTZ_NO_UNROLL for (int run = 0; run < BLOCK * N; ++run) all += length(run);
        CHECK(block::set_runs(shared, values, lengths) == all);
        for (u32 first = 0; first < all; first += 3 * BLOCK) {
            block::decode_runs(shared, first, items, places);
            for (u32 i = 0, at = first + threadIdx.x * 3; i < 3 && at < all; ++i, ++at) {
                u32 run = 0, place = at;
                while (place >= length(run)) place -= length(run++);
                CHECK(items[i] == int(run) && places[i] == place);
            }
        }
    }

    template <int THREADS, int N> WOOTZ_FN void tiles() const {
        WOOTZ_NO_UNROLL for (int turn = 0; turn < 3; ++turn) {
            int count = turn == 0 ? THREADS * N : words[threadIdx.x / THREADS + turn] % (THREADS * N);
            moves<THREADS, N>(count, turn / 2);
            neighbours<THREADS, N>(turn == 0 ? nullptr : words + turn);
            merge_sorts<THREADS, N>(count);
        }
        histograms<THREADS, N>();
    }

    // Each block waits for the one that started before it.
    WOOTZ_FN void relay(u64* batons) const {
        if (threadIdx.x != 0) return;
        u32 ticket = atomic::add(&report->tickets, 1);
        u64 baton = 0;
        if (ticket > 0) atomic::wait_until([&] { return (baton = atomic::load_acquire(&batons[ticket - 1])) != 0; });
        CHECK(baton == ticket);
        atomic::store_release(&batons[ticket], baton + 1);
    }
};

extern "C" __global__ void __launch_bounds__(BLOCK) collectives(const u32* words, u32* scratch, u64* batons, Report* report) {
    Test test = {words + blockIdx.x * 1024, scratch + blockIdx.x * 1024, report};
    test.votes(), test.lanes<8>(), test.lanes<WARP_SIZE>();
    test.scans<3>();
    test.tiles<BLOCK, 4>(), test.tiles<16, 3>();
    test.radix_sorts<2>(300), test.ranks<2>(), test.runs<2>();
    test.relay(batons);
}
