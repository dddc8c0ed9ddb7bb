//! A log of MIOpenDriver's command lines.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| wootz_fuzz::command(
    "miopen --dry-run --device=cpu --batch=",
    bytes
));
