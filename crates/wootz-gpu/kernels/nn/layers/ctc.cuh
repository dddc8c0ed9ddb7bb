// Connectionist temporal classification, by Graves's sums of logarithms. A block takes a sequence at a
// time, and its threads the states: the labels, with a blank before, between and after them.

namespace wootz {

WOOTZ_FN Number never() { return op::Greatest::identity<Number>(); }

WOOTZ_FN Number log_sum(Number a, Number b, Number c) {
    Number greatest = op::max(a, op::max(b, c));
    return greatest == never() ? greatest : greatest + op::log(op::exp(a - greatest) + op::exp(b - greatest) + op::exp(c - greatest));
}

struct Alignments {
    const Params& params;
    Offsets start;
    Index steps, states;
    // The block's scratch: each state's class or -1, then its `successors`, and rows of sums.
    i64* classes;
    Number* rows;

    WOOTZ_FN Alignments(const Params& params, Index sequence) : params(params), start(params.sequences.locate(sequence)) {
        auto clamped = [](i64 length, i64 most) { return Index(op::min(op::max<i64>(length, 0), most)); };
        steps = clamped(params.lengths.read<i64>({start})[0], params.steps.size);
        states = 2 * clamped(params.target_lengths.read<i64>({start})[0], params.labels.size) + 1;
        classes = params.states + blockIdx.x * 2 * most_states();
        rows = params.sums + blockIdx.x * params.row_count * most_states();
        for (Index state = threadIdx.x; state < states; state += THREADS) {
            i64 label = state % 2 == 0 ? params.blank : params.targets.read<i64>({start + params.labels.locate(state / 2)})[0];
            classes[state] = u64(label) < u64(params.classes.size) ? label : -1;
        }
        __syncthreads();
    }

    WOOTZ_FN i64 most_states() const { return 2 * i64(params.labels.size) + 1; }
    WOOTZ_FN Number* row(Index index) const { return rows + index * most_states(); }
    WOOTZ_FN Place place(Index step, Index state) const { return {start + params.steps.locate(step) + params.classes.locate(classes[state])}; }
    WOOTZ_FN Number emitted(Index step, Index state) const { return classes[state] < 0 ? never() : params.x.read(place(step, state))[0]; }

    // The log-probability of reaching a state from the row of the step before, or for a WAY of -1 the
    // step after. With no such row, paths start here.
    template <int WAY> WOOTZ_FN Number arriving(const Number* from, Index state) const {
        Index behind = WAY > 0 ? state : states - 1 - state;
        if (!from) return behind < 2 ? 0 : never();
        bool skips = behind >= 2 && classes[state] != classes[state - 2 * WAY];
        return log_sum(from[state], behind >= 1 ? from[state - WAY] : never(), skips ? from[state - 2 * WAY] : never());
    }

    // Keeps every step's row only if the occupancy needs them.
    WOOTZ_FN Number log_likelihood() const {
        const Number* from = nullptr;
        for (Index step = 0; step < steps; ++step) {
            Number* to = row(params.occupancy.PRESENT ? step : step % 2);
            for (Index state = threadIdx.x; state < states; state += THREADS) to[state] = emitted(step, state) + arriving<1>(from, state);
            from = to;
            __syncthreads();
        }
        // One more step would reach the last blank from either of the states that may end a path.
        return arriving<1>(from, states - 1);
    }

    // Turns each step's row into the probability of being in each state.
    WOOTZ_FN void go_back(Number log_likelihood) const {
        const Number* from = nullptr;
        for (Index step = steps - 1; step >= 0; --step) {
            Number* to = row(steps + step % 2);
            for (Index state = threadIdx.x; state < states; state += THREADS) {
                Number after = arriving<-1>(from, state);
                to[state] = emitted(step, state) + after;
                row(step)[state] = op::exp(row(step)[state] + after - log_likelihood);
            }
            from = to;
            __syncthreads();
        }
    }

    // The first state of each class sums them all, in order.
    WOOTZ_FN void sum_classes() const {
        // Twice the next state of the same class, plus 1 for the first of a class.
        i64* successors = classes + most_states();
        for (Index state = threadIdx.x; state < states; state += THREADS) {
            Index next = state + 1, earlier = state - 1;
            while (next < states && classes[next] != classes[state]) ++next;
            while (earlier >= 0 && classes[earlier] != classes[state]) --earlier;
            successors[state] = 2 * i64(next) + (earlier < 0 && classes[state] >= 0);
        }
        __syncthreads();
        for (i64 item = threadIdx.x; item < i64(steps) * states; item += THREADS) {
            Index first = item / steps, step = item % steps;
            if (successors[first] % 2 == 0) continue;
            Values sum = {};
            for (Index state = first; state < states; state = successors[state] / 2) sum[0] += row(step)[state];
            params.occupancy.write(place(step, first), sum);
        }
    }
};

WOOTZ_ARRAY_KERNEL(wootz_ctc, ANY_BLOCKS) {
    for (Index sequence = blockIdx.x; sequence < params.sequences.size; sequence += gridDim.x) {
        Alignments alignments(params, sequence);
        Number log_likelihood = alignments.log_likelihood();
        if (threadIdx.x == 0) params.y.write({alignments.start}, repeated(-log_likelihood));
        __syncthreads();
        if (!params.occupancy.PRESENT || log_likelihood == never()) continue;
        alignments.go_back(log_likelihood);
        alignments.sum_classes();
        __syncthreads();
    }
}

}  // namespace wootz
