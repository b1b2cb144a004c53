// The cells of the GRU and the LSTM, for one step of the sequences that are still running.

struct Gates {
    float reset, update, recalled, candidate;

    // Each row has the reset gate's, the update gate's and the candidate's sums, `size` apart.
    DEVICE Gates(const bf16* from_input, const bf16* from_state, int size) {
        reset = sigmoid(widen(from_input[0]) + widen(from_state[0]));
        update = sigmoid(widen(from_input[size]) + widen(from_state[size]));
        recalled = widen(from_state[2 * size]);
        candidate = tanhf(widen(from_input[2 * size]) + reset * recalled);
    }
};

// A warp has a sequence. `from_input` and `output` have the rows of all steps, and this one's start at `first`.
KERNEL gru_cell(int sequences, int size, int first, const bf16* from_input, const bf16* from_state,
                const bf16* state, bf16* next, bf16* output) {
    Offset sequence = warp_row(), row = first + sequence;
    if (sequence >= sequences) return;
    EACH_LANE(at, size) {
        Gates gates(from_input + row * 3 * size + at, from_state + sequence * 3 * size + at, size);
        float value = gates.candidate + gates.update * (widen(state[sequence * size + at]) - gates.candidate);
        next[sequence * size + at] = output[row * size + at] = narrow(value);
    }
}

// Only the first `continued` sequences have a next step.
KERNEL gru_cell_backward(int sequences, int size, int first, const bf16* from_input, const bf16* from_state,
                         const bf16* state, const bf16* of_output, int continued, const bf16* of_next,
                         bf16* to_from_input, bf16* to_from_state, bf16* to_state) {
    Offset sequence = warp_row(), row = first + sequence;
    if (sequence >= sequences) return;
    EACH_LANE(at, size) {
        Offset in_input = row * 3 * size + at, in_gates = sequence * 3 * size + at, in_state = sequence * size + at;
        Gates gates(from_input + in_input, from_state + in_gates, size);
        float incoming = widen(of_output[row * size + at]) + (sequence < continued ? widen(of_next[in_state]) : 0.0f);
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

// A thread's 8 cells of an LSTM. The first step has no memories `before`.
struct Cells {
    Eight admit, keep, candidate, show, before, memory;

    DEVICE Cells(const ThreadColumns& owned, int cells, const bf16* sums, const float* memories_before) {
        sums += owned.in(4 * cells);
        admit = load(sums, owned.count), keep = load(sums + cells, owned.count);
        candidate = load(sums + 2 * cells, owned.count), show = load(sums + 3 * cells, owned.count);
        before = memories_before ? load(memories_before + owned.in(cells), owned.count) : Eight{};
        EACH(i, 8) {
            admit.at[i] = sigmoid(admit.at[i]), keep.at[i] = sigmoid(keep.at[i] + 1.0f);
            candidate.at[i] = tanhf(candidate.at[i]), show.at[i] = sigmoid(show.at[i]);
            memory.at[i] = keep.at[i] * before.at[i] + admit.at[i] * candidate.at[i];
        }
    }
};

KERNEL lstm_cell(int rows, int cells, const bf16* sums, const float* before, float* memories, bf16* outputs) {
    ThreadColumns owned(rows, cells);
    if (owned.count <= 0) return;
    Cells own(owned, cells, sums, before);
    EACH(i, 8) {
        if (i < owned.count) memories[owned.in(cells) + i] = own.memory.at[i];
        own.show.at[i] *= tanhf(own.memory.at[i]);
    }
    store(outputs + owned.in(cells), own.show, owned.count);
}

// Turns `sums` into their gradients, and takes `to_memories` a step back.
KERNEL lstm_cell_backward(int rows, int cells, bf16* sums, const float* before, const bf16* to_outputs,
                          float* to_memories) {
    ThreadColumns owned(rows, cells);
    if (owned.count <= 0) return;
    Cells own(owned, cells, sums, before);
    Eight to_output = load(to_outputs + owned.in(cells), owned.count), to_sums[4];
    Eight to_memory = load(to_memories + owned.in(cells), owned.count);
    EACH(i, 8) {
        float admit = own.admit.at[i], keep = own.keep.at[i], candidate = own.candidate.at[i], show = own.show.at[i];
        float squashed = tanhf(own.memory.at[i]);
        float slope = to_memory.at[i] + to_output.at[i] * show * (1.0f - squashed * squashed);
        to_sums[0].at[i] = slope * candidate * admit * (1.0f - admit);
        to_sums[1].at[i] = slope * own.before.at[i] * keep * (1.0f - keep);
        to_sums[2].at[i] = slope * admit * (1.0f - candidate * candidate);
        to_sums[3].at[i] = to_output.at[i] * squashed * show * (1.0f - show);
        if (i < owned.count) to_memories[owned.in(cells) + i] = slope * keep;
    }
    EACH(gate, 4) store(sums + owned.in(4 * cells) + gate * cells, to_sums[gate], owned.count);
}
