//! C and C++ programs, built against the headers and the library.

use wootz_ffi::testing::Library;

const LIBRARY: Library =
    Library { name: "hiptensor", soname: "libhiptensor.so.0", folder: env!("CARGO_MANIFEST_DIR") };

#[test]
fn the_samples_are_right() {
    if !LIBRARY.is_testable() {
        return;
    }
    for (sample, include) in [
        ("contraction.c", "include"),
        ("elementwise.c", "include"),
        ("plan_cache.c", "include"),
        ("1x.cpp", "include/hiptensor-1.x"),
    ] {
        let printed = LIBRARY.run(&format!("../../examples/c/hiptensor_{sample}"), include, &[]);
        assert!(printed.ends_with("are right\n") && printed.lines().count() == 1, "{printed}");
    }
}

#[test]
fn the_rules_of_the_interface_hold() {
    if !LIBRARY.is_testable() {
        return;
    }
    assert_eq!(LIBRARY.run("tests/rules.c", "include", &[]), "first mode fastest\n");
    let flipped = [("HIPTENSOR_DEFAULT_STRIDES_COL_MAJOR", "off")];
    assert_eq!(LIBRARY.run("tests/rules.c", "include", &flipped), "last mode fastest\n");
}
