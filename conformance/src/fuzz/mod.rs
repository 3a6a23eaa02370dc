//! A campaign of damaged cores against a decoder.
