// Kernels that move, pick and add rows.

// A thread of the kernels that sum down columns has one column of this many rows.
constexpr int BAND_ROWS = 64;

KERNEL round_rows(int rows, int columns, const float* from, bf16* to) {
    Spot spot(rows, columns);
    if (spot.count > 0) store(to + spot.in(columns), load(from + spot.in(columns), spot.count), spot.count);
}

// A `from_stride` of 0 repeats one row.
KERNEL copy_rows(int rows, int columns, const bf16* from, int from_stride, bf16* to, int to_stride) {
    Spot spot(rows, columns);
    if (spot.count > 0) store(to + spot.in(to_stride), load(from + spot.in(from_stride), spot.count), spot.count);
}

KERNEL pick_rows(int rows, int columns, const bf16* from, const unsigned* indices, bf16* to) {
    Spot spot(rows, columns);
    if (spot.count <= 0) return;
    const bf16* picked = from + Offset(indices[spot.row]) * columns;
    store(to + spot.in(columns), load(picked + spot.column, spot.count), spot.count);
}

KERNEL scale_rows(int rows, int columns, const bf16* from, const float* factors, bf16* to) {
    Spot spot(rows, columns);
    if (spot.count <= 0) return;
    Eight values = load(from + spot.in(columns), spot.count);
    EACH(i, 8) values.at[i] *= factors[spot.row];
    store(to + spot.in(columns), values, spot.count);
}

// The factors lie `stride` apart.
KERNEL scale_by_column(int rows, int columns, const bf16* from, const bf16* factors, int stride, bf16* to) {
    Spot spot(rows, columns);
    if (spot.count <= 0) return;
    Eight values = load(from + spot.in(columns), spot.count);
    EACH(i, 8) values.at[i] *= widen(factors[Offset(spot.row) * stride]);
    store(to + spot.in(columns), values, spot.count);
}

KERNEL add_embedding(int rows, int columns, const bf16* input, const float* table, const unsigned* indices, bf16* to) {
    Spot spot(rows, columns);
    if (spot.count <= 0) return;
    Eight values = load(input + spot.in(columns), spot.count);
    Eight added = load(table + Offset(indices[spot.row]) * columns + spot.column, spot.count);
    EACH(i, 8) values.at[i] += added.at[i];
    store(to + spot.in(columns), values, spot.count);
}

// Adds each row to the row of `sums` that `indices` names, or to its only one. Runs of one index share an atomic.
KERNEL sum_rows(int rows, int columns, const bf16* from, const unsigned* indices, float* sums) {
    int column = blockIdx.y * blockDim.x + threadIdx.x, first = blockIdx.x * BAND_ROWS;
    if (column >= columns) return;
    int end = min(rows, first + BAND_ROWS);
    float sum = 0.0f;
    if (!indices) {
        _Pragma("unroll 8") for (int row = first; row < end; row++) sum += widen(from[Offset(row) * columns + column]);
        atomicAdd(sums + column, sum);
        return;
    }
    for (int row = first; row < end; row++) {
        sum += widen(from[Offset(row) * columns + column]);
        if (row + 1 == end || indices[row + 1] != indices[row]) {
            atomicAdd(sums + Offset(indices[row]) * columns + column, sum);
            sum = 0.0f;
        }
    }
}

// `dropout(branch)`, plus `skipped` if there is one.
KERNEL drop_and_add(int rows, int columns, const bf16* branch, const bf16* skipped, bf16* to, DROPOUT_PARAMETERS) {
    Spot spot(rows, columns);
    if (spot.count <= 0) return;
    Eight values = load(branch + spot.in(columns), spot.count);
    Eight added = skipped ? load(skipped + spot.in(columns), spot.count) : Eight{};
    unsigned key = DROPOUT.key(spot.row, 0);
    EACH(i, 8) values.at[i] = values.at[i] * DROPOUT.factor(key, spot.column + i) + added.at[i];
    store(to + spot.in(columns), values, spot.count);
}

// `columns` is half of a third of a row: each thread turns pairs that lie half a head apart, in the queries and the
// keys, and copies the same places of the values.
KERNEL rotary(int rows, int columns, const bf16* from, const float* table, const unsigned* positions, int head_size,
              float direction, bf16* to) {
    int row = warp_row(), half = head_size / 2;
    if (row >= rows) return;
    const float* angles = table + Offset(positions[row]) * head_size;
    for (int pair = lane(); pair < columns; pair += WARP) {
        int within = pair % half;
        Offset at = Offset(row) * 6 * columns + 2 * pair - within;
        float cosine = angles[within], sine = angles[half + within] * direction;
        EACH(part, 3) {
            float x = widen(from[at]), y = widen(from[at + half]);
            to[at] = narrow(part < 2 ? x * cosine - y * sine : x);
            to[at + half] = narrow(part < 2 ? y * cosine + x * sine : y);
            at += 2 * columns;
        }
    }
}
