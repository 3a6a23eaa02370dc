//! What holds the memory of a real JVM.
