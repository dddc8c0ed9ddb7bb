//! C and C++ programs, built against the header and the library.

use wootz_ffi::testing::Library;

const LIBRARY: Library =
    Library { name: "wootz_c", soname: "libwootz.so.0", folder: env!("CARGO_MANIFEST_DIR") };

#[test]
fn the_sample_is_right() {
    if !LIBRARY.is_testable() {
        return;
    }
    let printed = LIBRARY.run("../../examples/c/wootz_tour.c", "include", &[]);
    assert_eq!(printed, "the einsum, the sort and the graph are right\n");
}

#[test]
fn layers_and_models_run_and_failures_have_a_code_and_a_cause() {
    if !LIBRARY.is_testable() {
        return;
    }
    let model = concat!(env!("CARGO_MANIFEST_DIR"), "/../wootz/tests/api/graph/small.onnx");
    let printed = LIBRARY.run("tests/rules.cpp", "include", &[("MODEL", model)]);
    assert_eq!(printed, concat!(env!("CARGO_PKG_VERSION"), "\n"));
}
