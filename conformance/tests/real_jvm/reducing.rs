//! Reduced cores of real JVMs.
