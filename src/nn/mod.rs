//! Packed batches, the encoder and its fused ops.
