//! C programs, built against the header and the library.

use wootz_ffi::testing::Library;

const LIBRARY: Library =
    Library { name: "MIOpen", soname: "libMIOpen.so.1", folder: env!("CARGO_MANIFEST_DIR") };

#[test]
fn the_sample_is_right() {
    if !LIBRARY.is_testable() {
        return;
    }
    let printed = LIBRARY.run("../../examples/c/miopen_convolution.c", "include", &[]);
    assert_eq!(printed, "the convolution and its gradients are right\n");
}

#[test]
fn the_rules_of_the_interface_hold() {
    if !LIBRARY.is_testable() {
        return;
    }
    assert_eq!(LIBRARY.run("tests/rules.c", "include", &[]), "done\n");
}
