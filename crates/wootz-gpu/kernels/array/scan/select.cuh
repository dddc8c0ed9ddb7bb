// Selection and partition: sorts a tile's items into classes by TESTS tests, and writes each class.
#include "lists.cuh"
#include "look_back.cuh"

namespace wootz {

struct Counts {
    using T = Item<Index, TESTS>;
    static WOOTZ_FN T neutral() { return {}; }
    WOOTZ_FN T operator()(T a, const T& b) const {
        WOOTZ_UNROLL for (int i = 0; i < TESTS; ++i) a[i] += b[i];
        return a;
    }
};

struct IsSet {
    template <class T> WOOTZ_FN bool operator()(T flag) const { return convert<boolean>(flag).byte != 0; }
};

constexpr int AT_ONCE = WOOTZ_VALUES ? GATHERED_AT_ONCE : 1;

struct Shared {
    Staged<decltype(Params::tested)::T> tested;
    List list;
};

WOOTZ_ARRAY_KERNEL(wootz_select, BLOCKS) {
    Shared& shared = static_shared<Shared>();
    Tile tile = take_tile(params);
    shared.tested.start_loading(params.tested, tile);
    prefetch(params, params.tested, tile);
#if WOOTZ_VALUES
    // Values that are not tested are fetched last, so that more tiles fit while they look back.
    auto listed = [&](int place) -> auto& { return params.values[tile.first + shared.list[place]]; };
#else
    auto listed = [&](int place) -> auto& { return shared.tested.items[shared.list[place]]; };
#endif
    await_tiles();

    Mask marks[TESTS] = {};
    shared.tested.for_each(tile, [&](int i, const auto& x) {
        if (WOOTZ_FIRST_TEST{}(x)) marks[0] |= Mask(1) << i;
#if WOOTZ_SPLITS
        else if (SecondTest{}(x)) marks[1] |= Mask(1) << i;
#endif
    });
    Counts::T counts;
    WOOTZ_UNROLL for (int i = 0; i < TESTS; ++i) counts[i] = count_bits(marks[i]);
    TileScan<Counts> scan(params, tile, counts);
    if (params.link == TOTALS) return;

    Mask rest = lowest_bits(tile.owned());
    int passed = 0, rest_before_thread = Tile::mine();
    WOOTZ_UNROLL for (int i = 0; i < TESTS; ++i) {
        shared.list.add(marks[i], passed + int(scan.before_thread[i]));
        rest &= ~marks[i], passed += int(scan.total[i]), rest_before_thread -= int(scan.before_thread[i]);
    }
    if constexpr (KEEPS_REST) shared.list.add(rest, passed + rest_before_thread);

    Counts::T before = scan.before_tile(params, tile);
    copy_range<AT_ONCE>(params.chosen, before[0], int(scan.total[0]), listed);
    i64 rest_before = tile.first - before[0];
    int rest_count = tile.count - passed;
#if WOOTZ_SPLITS
    rest_before -= before[1];
    copy_range(params.second, before[1], int(scan.total[1]), [&](int i) -> auto& { return listed(int(scan.total[0]) + i); });
    copy_range(params.rest, rest_before, rest_count, [&](int i) -> auto& { return listed(passed + i); });
#else
    if constexpr (KEEPS_REST) copy_range<AT_ONCE>(params.chosen, params.len - rest_before - rest_count, rest_count, [&](int i) -> auto& { return listed(tile.count - 1 - i); });
#endif
    if (tile.is_last() && threadIdx.x == 0) {
        WOOTZ_UNROLL for (int i = 0; i < TESTS; ++i) params.count[i] = before[i] + scan.total[i];
        if constexpr (TESTS == 2) params.count[2] = rest_before + rest_count;
    }
}

}  // namespace wootz
