//! A table of cases. None passes the filter, so none runs.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wootz_fuzz::command(
    "bench --device=cpu --filter=\u{7} --suite=",
    bytes
));
