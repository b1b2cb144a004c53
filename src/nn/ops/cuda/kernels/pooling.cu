// Kernels on runs of rows. A warp has a run.

// Computes max pooling, or with a `gradient` its backward pass. The first of equal values wins.
KERNEL largest(int runs, int columns, const unsigned* bounds, const bf16* input, const bf16* gradient, bf16* to) {
    Offset run = warp_row();
    if (run >= runs) return;
    EACH_LANE(column, columns) {
        float most = 0.0f;
        Offset winner = -1;
        for (Offset row = bounds[run]; row < bounds[run + 1]; row++) {
            float value = widen(input[row * columns + column]);
            if (value > most) most = value, winner = row;
        }
        if (!gradient) {
            to[run * columns + column] = narrow(most);
            continue;
        }
        for (Offset row = bounds[run]; row < bounds[run + 1]; row++) {
            to[row * columns + column] = row == winner ? gradient[run * columns + column] : bf16(0);
        }
    }
}

// Each row of a run has `width` values and a score. A run is a sequence if there are `bounds`, or else `length` rows.
struct Run {
    Offset first;
    int steps, width;
    const bf16* rows;
    float log_total;

    DEVICE Run(int width, int length, const unsigned* bounds, const bf16* input)
        : first(bounds ? Offset(bounds[warp_row()]) : Offset(warp_row()) * length),
          steps(bounds ? int(bounds[warp_row() + 1] - first) : length),
          width(width),
          rows(input + first * (width + 1)) {
        LogSum sum;
        for (int step = 0; step < steps; step++) sum.add(value(step, width));
        log_total = sum.value();
    }
    DEVICE float value(int step, int column) const { return widen(rows[Offset(step) * (width + 1) + column]); }
    DEVICE float weight(int step) const { return __expf(value(step, width) - log_total); }
    DEVICE float along(int step, const bf16* gradient) const {
        float sum = 0.0f;
        EACH_LANE(column, width) sum += value(step, column) * widen(gradient[column]);
        return lanes_sum(sum);
    }
};

#define RUN_PARAMETERS int runs, int width, int length, const unsigned *bounds, const bf16 *input

KERNEL weighted_sum(RUN_PARAMETERS, bf16* to) {
    if (warp_row() >= runs) return;
    Run run(width, length, bounds, input);
    EACH_LANE(column, width) {
        float sum = 0.0f;
        for (int step = 0; step < run.steps; step++) sum += run.weight(step) * run.value(step, column);
        to[Offset(warp_row()) * width + column] = narrow(sum);
    }
}

KERNEL weigh_rows(RUN_PARAMETERS, bf16* to) {
    if (warp_row() >= runs) return;
    Run run(width, length, bounds, input);
    for (int step = 0; step < run.steps; step++) {
        float weight = run.weight(step) * run.steps;
        EACH_LANE(column, width) to[(run.first + step) * width + column] = narrow(weight * run.value(step, column));
    }
}

// Computes the backward pass of `weigh_rows` if there are `bounds`, and else that of `weighted_sum`.
KERNEL weights_backward(RUN_PARAMETERS, const bf16* gradient, bf16* to) {
    if (warp_row() >= runs) return;
    Run run(width, length, bounds, input);
    const bf16* incoming = gradient + (bounds ? run.first : Offset(warp_row())) * width;
    Offset stride = bounds ? width : 0;
    float mean = 0.0f, gain = bounds ? run.steps : 1;
    for (int step = 0; step < run.steps; step++) mean += run.weight(step) * run.along(step, incoming + step * stride);
    for (int step = 0; step < run.steps; step++, incoming += stride) {
        bf16* row = to + (run.first + step) * (width + 1);
        float weight = gain * run.weight(step), along = run.along(step, incoming);
        EACH_LANE(column, width) row[column] = narrow(weight * widen(incoming[column]));
        if (lane() == 0) row[width] = narrow(weight * (along - mean));
    }
}
