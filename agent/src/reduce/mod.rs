//! A small, redacted core from a large one.
