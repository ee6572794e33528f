//! Every fuzz target: the name of the binary chooses the parser.

#![no_main]

mod properties;

libfuzzer_sys::fuzz_target!(|input: &[u8]| properties::check(env!("CARGO_CRATE_NAME"), input));
