// Copies a tensor so that its channels lie side by side, and fills their last pack with zeros.
//
// The host defines Config. Axis 0 has every mode, with the channels in whole packs, and axis 1 goes
// along a pack. Input 1 is never read: its offset is the channel.

WOOTZ_KERNEL(Config::THREADS, ANY_BLOCKS) wootz_pad_channels(WOOTZ_PARAMETER Params params) {
    constexpr int CHANNELS = 0, EACH = Config::EACH;
    await_turn();
    Index indices[EACH];
    Offsets at[EACH];
    Pack<Output, Config::WIDTH> packs[EACH] = {};
    WOOTZ_UNROLL for (int i = 0; i < EACH; ++i) indices[i] = (Index(blockIdx.x) * EACH + i) * Config::THREADS + threadIdx.x;
    params.locate(0, indices, at);
    WOOTZ_UNROLL for (int i = 0; i < EACH; ++i) {
        const Output* from = static_cast<const Output*>(params.inputs[0]) + at[i].of[0];
        WOOTZ_UNROLL for (int w = 0; w < Config::WIDTH; ++w) {
            if (at[i].of[1] + w < params.settings[CHANNELS]) packs[i][w] = from[w * params.steps(1).of[0]];
        }
    }
    WOOTZ_UNROLL for (int i = 0; i < EACH; ++i) {
        if (indices[i] < params.axes[0].size) store_pack(params.output + at[i].of[OUTPUT], packs[i]);
    }
}
