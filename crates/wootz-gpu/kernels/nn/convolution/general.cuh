// Any convolution, with a thread for each element of the output.
//
// The host defines Config, the factors' types First and Second, Sum, and the expression Epilogue.
// Axis 0 has the output's modes, along which the factors move only by batch, group and channel.

// One spatial axis. Index `term` of the second factor meets index
// (position * output_step + term * term_step + start) / divisor of the first, if that is whole.
struct Spatial {
    i64 faster_outputs, size, terms, outputs, first_stride, second_stride, output_step, term_step, start, divisor;
    i64 position;

    WOOTZ_FN Spatial(const Params& params, int axis, Index element) {
        const Index* at = params.settings + 3 + 10 * axis;
        faster_outputs = at[0], size = at[1], terms = at[2], outputs = at[3], first_stride = at[4], second_stride = at[5];
        output_step = at[6], term_step = at[7], start = at[8], divisor = at[9];
        position = element / Index(faster_outputs) % Index(outputs);
    }

    // Calls `visit(first, second)` with the factors moved to each pair of indices that meet.
    template <class Visit> WOOTZ_FN void each(const First* first, const Second* second, Visit visit) const {
        WOOTZ_NO_UNROLL for (i64 term = 0; term < terms; ++term) {
            i64 index = position * output_step + term * term_step + start;
            if (divisor > 1) index = index % divisor == 0 ? index / divisor : -1;
            if (index >= 0 && index < size) visit(first + index * first_stride, second + term * second_stride);
        }
    }
};

template <int INPUT, class T> WOOTZ_FN Sum zero_point(const Params& params, const Offsets& at) {
    return INPUT == 0 ? Sum(0) : convert<Sum>(static_cast<const T*>(params.inputs[INPUT])[at.of[INPUT]]);
}

WOOTZ_KERNEL(Config::THREADS, ANY_BLOCKS) wootz_convolve(WOOTZ_PARAMETER Params params) {
    await_turn();
    Index element = Index(blockIdx.x) * Config::THREADS + threadIdx.x;
    if (element >= params.axes[0].size) return;
    Place place{params, params.locate(0, element), 0};
    Sum first_zero = zero_point<Config::FIRST_ZERO, First>(params, place.at);
    Sum second_zero = zero_point<Config::SECOND_ZERO, Second>(params, place.at);
    Spatial outer(params, 0, element), middle(params, 1, element), inner(params, 2, element);

    Sum sum = 0;
    auto add_channels = [&](const First* first, const Second* second) {
        for (Index channel = 0; channel < params.settings[0]; ++channel, first += params.settings[1], second += params.settings[2]) {
            sum = op::multiply_add(convert<Sum>(*first) - first_zero, convert<Sum>(*second) - second_zero, sum);
        }
    };
    outer.each(static_cast<const First*>(params.inputs[0]) + place.at.of[0], static_cast<const Second*>(params.inputs[1]) + place.at.of[1], [&](const First* first, const Second* second) {
        middle.each(first, second, [&](const First* first, const Second* second) { inner.each(first, second, add_channels); });
    });
    place.write<Access::Strided>(evaluate<Epilogue>(params, Epilogue::load(params, place), {{convert<Number>(sum)}}));
}
