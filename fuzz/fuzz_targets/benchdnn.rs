//! A batch file of descriptors and options.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // It would name other files.
    if !bytes.windows(5).any(|word| word.eq_ignore_ascii_case(b"batch")) {
        wootz_fuzz::command("benchdnn --dry-run --device=cpu --conv --batch=", bytes);
    }
});
