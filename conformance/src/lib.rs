//! Holds any decoder of ZGC cores to the ground truth.
