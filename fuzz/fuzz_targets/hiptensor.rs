//! A test configuration in YAML.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wootz_fuzz::command(
    "hiptensor --dry-run --device=cpu --yaml=",
    bytes
));
