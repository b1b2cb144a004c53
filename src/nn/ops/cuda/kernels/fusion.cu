// SoftNER's embedding-level attention: the cell of its GRU, and the weighted sum. A warp has a sequence.

struct Gates {
    float reset, update, recalled, candidate;

    // Each row has the reset gate's, the update gate's and the candidate's sums, `size` apart.
    DEVICE Gates(const bf16* from_input, const bf16* from_state, int size) {
        reset = 1.0f / (1.0f + __expf(-widen(from_input[0]) - widen(from_state[0])));
        update = 1.0f / (1.0f + __expf(-widen(from_input[size]) - widen(from_state[size])));
        recalled = widen(from_state[2 * size]);
        candidate = tanhf(widen(from_input[2 * size]) + reset * recalled);
    }
};

// `from_input` and `output` have `steps` rows for each sequence, and the others one.
KERNEL gru_cell(int sequences, int size, int steps, int step, const bf16* from_input, const bf16* from_state,
                const bf16* state, bf16* next, bf16* output) {
    Offset sequence = warp_row(), row = sequence * steps + step;
    if (sequence >= sequences) return;
    EACH_LANE(at, size) {
        Gates gates(from_input + row * 3 * size + at, from_state + sequence * 3 * size + at, size);
        float value = gates.candidate + gates.update * (widen(state[sequence * size + at]) - gates.candidate);
        next[sequence * size + at] = output[row * size + at] = narrow(value);
    }
}

KERNEL gru_cell_backward(int sequences, int size, int steps, int step, const bf16* from_input, const bf16* from_state,
                         const bf16* state, const bf16* of_output, const bf16* of_next, bf16* to_from_input,
                         bf16* to_from_state, bf16* to_state) {
    Offset sequence = warp_row(), row = sequence * steps + step;
    if (sequence >= sequences) return;
    EACH_LANE(at, size) {
        Offset in_input = row * 3 * size + at, in_gates = sequence * 3 * size + at, in_state = sequence * size + at;
        Gates gates(from_input + in_input, from_state + in_gates, size);
        float incoming = widen(of_output[row * size + at]) + widen(of_next[in_state]);
        float to_candidate = incoming * (1.0f - gates.update) * (1.0f - gates.candidate * gates.candidate);
        float to_reset = to_candidate * gates.recalled * gates.reset * (1.0f - gates.reset);
        float to_update = incoming * (widen(state[in_state]) - gates.candidate) * gates.update * (1.0f - gates.update);
        to_from_input[in_input] = to_from_state[in_gates] = narrow(to_reset);
        to_from_input[in_input + size] = to_from_state[in_gates + size] = narrow(to_update);
        to_from_input[in_input + 2 * size] = narrow(to_candidate);
        to_from_state[in_gates + 2 * size] = narrow(to_candidate * gates.reset);
        to_state[in_state] = narrow(incoming * gates.update);
    }
}

// `steps` rows of `width` values and a score.
struct Run {
    const bf16* rows;
    int steps, width;
    float log_total;

    DEVICE Run(const bf16* input, int steps, int width)
        : rows(input + Offset(warp_row()) * steps * (width + 1)), steps(steps), width(width) {
        LogSum sum;
        for (int step = 0; step < steps; step++) sum.add(value(step, width));
        log_total = sum.value();
    }
    DEVICE float value(int step, int column) const { return widen(rows[step * (width + 1) + column]); }
    DEVICE float weight(int step) const { return __expf(value(step, width) - log_total); }
    DEVICE float along(int step, const bf16* gradient) const {
        float sum = 0.0f;
        EACH_LANE(column, width) sum += value(step, column) * widen(gradient[column]);
        return lanes_sum(sum);
    }
};

KERNEL weighted_sum(int runs, int width, int steps, const bf16* input, bf16* to) {
    if (warp_row() >= runs) return;
    Run run(input, steps, width);
    EACH_LANE(column, width) {
        float sum = 0.0f;
        for (int step = 0; step < steps; step++) sum += run.weight(step) * run.value(step, column);
        to[Offset(warp_row()) * width + column] = narrow(sum);
    }
}

KERNEL weighted_sum_backward(int runs, int width, int steps, const bf16* input, const bf16* gradient, bf16* to) {
    if (warp_row() >= runs) return;
    Run run(input, steps, width);
    const bf16* incoming = gradient + Offset(warp_row()) * width;
    float mean = 0.0f;
    for (int step = 0; step < steps; step++) mean += run.weight(step) * run.along(step, incoming);
    for (int step = 0; step < steps; step++) {
        bf16* row = to + (Offset(warp_row()) * steps + step) * (width + 1);
        float weight = run.weight(step), along = run.along(step, incoming);
        EACH_LANE(column, width) row[column] = narrow(weight * widen(incoming[column]));
        if (lane() == 0) row[width] = narrow(weight * (along - mean));
    }
}
