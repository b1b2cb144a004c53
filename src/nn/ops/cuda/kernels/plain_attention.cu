// The kernels between the products of the plain attention. One sequence has a row for each head and query.

KERNEL attention_weights(int rows, int length, const float* scores, float scale, int reach, int start, bf16* weights,
                         bf16* dropped, DROPOUT_PARAMETERS) {
    int row = warp_row();
    if (row >= rows) return;
    int query = row % length, first = max(0, query - reach), end = min(length, query + reach + 1);
    Offset at = Offset(row) * length;
    float most = LOWEST, total = 0.0f;
    for (int key = first + lane(); key < end; key += WARP) most = fmaxf(most, scores[at + key]);
    most = lanes_max(most);
    for (int key = first + lane(); key < end; key += WARP) total += __expf((scores[at + key] - most) * scale);
    total = lanes_sum(total);
    unsigned mask = DROPOUT.key(start + query, row / length);
    for (int key = lane(); key < length; key += WARP) {
        float weight = first <= key && key < end ? __expf((scores[at + key] - most) * scale) / total : 0.0f;
        weights[at + key] = narrow(weight);
        dropped[at + key] = narrow(weight * DROPOUT.factor(mask, key));
    }
}

// Turns the gradient of the dropped weights into that of the scores.
KERNEL attention_score_gradients(int rows, int length, const float* gradient, const bf16* weights, const bf16* dropped,
                                 float scale, bf16* to) {
    int row = warp_row();
    if (row >= rows) return;
    Offset first = Offset(row) * length + lane(), end = Offset(row + 1) * length;
    float along = 0.0f;
    for (Offset at = first; at < end; at += WARP) along += gradient[at] * widen(dropped[at]);
    along = lanes_sum(along);
    for (Offset at = first; at < end; at += WARP) {
        to[at] = narrow((gradient[at] * widen(dropped[at]) - widen(weights[at]) * along) * scale);
    }
}
