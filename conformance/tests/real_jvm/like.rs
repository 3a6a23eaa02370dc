//! Fixtures laid out like a real build.
