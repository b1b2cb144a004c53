// The optimizer's passes over the flat buffers.

// Writes a sum for each warp, in a fixed order: all ranks must clip alike, or their weights would drift apart.
KERNEL sum_squares(u64 length, const float* values, float* sums) {
    float sum = 0.0f;
    u64 threads = u64(gridDim.x) * blockDim.x;
    for (u64 at = (u64(blockIdx.x) * blockDim.x + threadIdx.x) * 8; at < length; at += threads * 8) {
        Eight some = load(values + at, length - at < 8 ? int(length - at) : 8);
        EACH(i, 8) sum += some.at[i] * some.at[i];
    }
    sum = lanes_sum(sum);
    if (lane() == 0) sums[warp_row()] = sum;
}

// One warp turns those sums into the factor that averages the gradients over `count` and clips them.
KERNEL gradient_scale(int length, const float* sums, const float* count, float clip, float* scale) {
    if (warp() > 0) return;
    float squares = 0.0f;
    EACH_LANE(at, length) squares += sums[at];
    float share = 1.0f / fmaxf(*count, 1.0f), magnitude = sqrtf(lanes_sum(squares)) * share;
    if (lane() == 0) *scale = clip > 0.0f && magnitude > clip ? share * clip / magnitude : share;
}

// Each block updates a chunk of one tensor. `bounds` has the chunk's start and end, and `factors` has the factors of
// its rate and its decay. The kernel also zeroes the gradients, and rounds the weights for the next products.
KERNEL adamw(const u64* bounds, const float* factors, const float* scale, float rate, float weight_decay, float beta1,
             float beta2, float epsilon, float mean_scale, float root_scale, float* values, bf16* rounded,
             float* gradients, float* means, float* squares) {
    rate *= factors[2 * blockIdx.x];
    float kept = 1.0f - rate * weight_decay * factors[2 * blockIdx.x + 1];
    u64 end = bounds[2 * blockIdx.x + 1];
    for (u64 at = bounds[2 * blockIdx.x] + threadIdx.x; at < end; at += blockDim.x) {
        float scaled = gradients[at] * *scale;
        float mean = beta1 * means[at] + (1.0f - beta1) * scaled;
        float square = beta2 * squares[at] + (1.0f - beta2) * scaled * scaled;
        float value = values[at] * kept - rate * mean_scale * mean / (sqrtf(square) * root_scale + epsilon);
        gradients[at] = 0.0f, means[at] = mean, squares[at] = square, values[at] = value, rounded[at] = narrow(value);
    }
}
