// The map engine. A block takes one tile of X by Y, where X runs along the output's memory and Y
// along an input's. Inputs that are contiguous along Y are turned through shared memory, so that
// both sides of a transposition move whole lines.
//
// The host defines Config, the expression Value, and `for_each_turned_input`.

constexpr int X = 0, Y = 1;
constexpr int TILES_ALONG_X = 0;

// A thread's packs in a tile of LENGTH along one axis by LINES of the other.
template <int ALONG, int WIDTH, int LENGTH, int LINES> struct Walk {
    using Share = Spread<LENGTH / WIDTH, LINES, lesser<LENGTH / WIDTH, Config::THREADS>, Config::THREADS>;
    static constexpr int PACKS = Share::PACKS_EACH, COUNT = PACKS * Share::LINES_EACH;

    Offsets at[COUNT];
    bool live[COUNT];

    static WOOTZ_FN int position(int i) { return Share::pack(i % PACKS) * WIDTH; }
    static WOOTZ_FN int line(int i) { return Share::line(i / PACKS); }

    WOOTZ_FN Walk(const Params& params, const Index (&corner)[2]) {
        Index positions[PACKS], lines[Share::LINES_EACH];
        Offsets along[PACKS], across[Share::LINES_EACH];
        WOOTZ_UNROLL for (int i = 0; i < PACKS; ++i) positions[i] = corner[ALONG] + position(i);
        WOOTZ_UNROLL for (int i = 0; i < Share::LINES_EACH; ++i) lines[i] = corner[1 - ALONG] + Share::line(i);
        params.locate(ALONG, positions, along);
        params.locate(1 - ALONG, lines, across);
        WOOTZ_UNROLL for (int i = 0; i < COUNT; ++i) {
            at[i] = along[i % PACKS] + across[i / PACKS];
            live[i] = Share::has_line(i / PACKS) && positions[i % PACKS] < params.axes[ALONG].size && lines[i / PACKS] < params.axes[1 - ALONG].size;
        }
    }
};

// One input's tile. An odd number of words a row spreads a column over the banks.
template <class T> struct alignas(16) TurnedTile {
    T items[Config::TILE_X][Config::TILE_Y + divided_up<4, sizeof(T)>];
};

template <int INPUT, class T> WOOTZ_FN TurnedTile<T>& turned_tile() {
    constexpr int START = Config::TILE_START[INPUT];
    static_assert(START + sizeof(TurnedTile<T>) <= Config::SHARED_BYTES, "the host left room for the tile");
    return *reinterpret_cast<TurnedTile<T>*>(shared_memory<u8[Config::SHARED_BYTES]>() + START);
}

struct Turner {
    using Path = Walk<Y, Config::TURNED_WIDTH, Config::TILE_Y, Config::TILE_X>;
    const Params& params;
    Path path;

    template <int INPUT, class T, Access ACCESS> WOOTZ_FN void turn() const {
        Pack<T, Config::TURNED_WIDTH> packs[Path::COUNT];
        WOOTZ_UNROLL for (int i = 0; i < Path::COUNT; ++i) {
            if (path.live[i]) packs[i] = Place{params, path.at[i], Y}.read<INPUT, T, Config::TURNED_WIDTH, ACCESS>();
        }
        WOOTZ_UNROLL for (int i = 0; i < Path::COUNT; ++i) {
            if (!path.live[i]) continue;
            T* row = turned_tile<INPUT, T>().items[Path::line(i)] + Path::position(i);
            WOOTZ_UNROLL for (int y = 0; y < Config::TURNED_WIDTH; ++y) row[y] = packs[i][y];
        }
    }
};

struct TilePlace {
    Place place;
    int x, y;

    template <int INPUT, class T, int N, Access ACCESS> WOOTZ_FN Pack<T, N> read() const {
        if constexpr (ACCESS == Access::Turned) {
            Pack<T, N> pack;
            WOOTZ_UNROLL for (int i = 0; i < N; ++i) pack[i] = turned_tile<INPUT, T>().items[x + i][y];
            return pack;
        } else {
            return place.read<INPUT, T, N, ACCESS>();
        }
    }
};

WOOTZ_KERNEL(Config::THREADS, ANY_BLOCKS) wootz_map(WOOTZ_PARAMETER Params params) {
    await_turn();
    u32 tiles_along_x = params.settings[TILES_ALONG_X];
    Index corner[2] = {Index(blockIdx.x % tiles_along_x) * Config::TILE_X, Index(blockIdx.x / tiles_along_x) * Config::TILE_Y};
    if constexpr (Config::TURNS) {
        for_each_turned_input(params, Turner{params, {params, corner}});
        __syncthreads();
    }

    using Path = Walk<X, Value::WIDTH, Config::TILE_X, Config::TILE_Y>;
    Path path(params, corner);
    Value::Inputs inputs[Path::COUNT];
    WOOTZ_UNROLL for (int i = 0; i < Path::COUNT; ++i) {
        if (path.live[i]) inputs[i] = Value::load(params, TilePlace{{params, path.at[i], X}, Path::position(i), Path::line(i)});
    }
    WOOTZ_UNROLL for (int i = 0; i < Path::COUNT; ++i) {
        if (path.live[i]) Place{params, path.at[i], X}.write<Config::OUTPUT_ACCESS>(evaluate<Value>(params, inputs[i]));
    }
}
