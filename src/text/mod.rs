//! Markup to prose to sentences to tokens, with offsets. No I/O.
