//! The one training loop. Tasks pass in their loss.
