//! Decodes the ZGC heap in a HotSpot core dump.

pub mod report;
