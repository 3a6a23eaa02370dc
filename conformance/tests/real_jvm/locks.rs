//! Who waits for whom in a real JVM.
