//! The Serviceability Agent, on fixtures and on real cores.
