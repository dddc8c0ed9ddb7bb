//! `wootz run`

use crate::Sandbox;
use crate::einsum::f32_npy;

/// `x: f32 [n, 2]` gives `y = relu(x @ [[3, 0], [1, 1]])`, and `-x` under the name `../Y`.
pub const SMALL: &[u8] = include_bytes!("../../../wootz/tests/api/graph/small.onnx");

fn with_model() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("small.onnx", SMALL);
    sandbox.write("x.npy", f32_npy("2, 2", &[1.0, -2.0, 1.0, 2.0]));
    sandbox
}

#[test]
fn a_model_alone_is_listed() {
    let listed = with_model().succeed("run small.onnx");
    assert!(listed.starts_with("input \"x\": f32 [n, 2]\noutput \"y\": f32 [n, 2]\n"), "{listed}");
}

#[test]
fn each_output_gets_a_file_inside_the_folder() {
    let sandbox = with_model();
    assert_eq!(sandbox.succeed("run small.onnx --input x=x.npy -o out"), "");
    assert_eq!(sandbox.array::<f32>("out/y.npy").2, [1.0, 0.0, 5.0, 2.0]);
    assert_eq!(sandbox.array::<f32>("out/.._Y.npy").2, [-1.0, 2.0, -1.0, -2.0]);
}

#[test]
fn the_profile_the_explanation_and_the_picture_show_what_was_fused() {
    let sandbox = with_model();
    let run = |flags: &str| sandbox.succeed(&format!("run small.onnx -i x=x.npy {flags}"));
    assert!(run("--profile").contains("matmul + relu [2, 2]: p, y"));
    assert!(run("--explain --dot plan.dot").contains("kernels: 2"));
    assert!(sandbox.read("plan.dot").starts_with(b"digraph"));
    assert!(run("--explain --knob wootz.fuse=0").contains("2. relu [2, 2]"));
}

#[test]
fn a_saved_graph_runs_too() {
    let sandbox = with_model();
    let graph = r#"{"format": "wootz graph", "version": 1,
        "inputs": [{"name": "x", "id": 0, "dtype": "f32", "shape": [2, 2]}],
        "nodes": [{"name": "size", "op": "abs", "inputs": [0], "outputs": [1]}],
        "outputs": [{"name": "y", "id": 1}]}"#;
    sandbox.write("graph.JSON", graph.replace('\n', "\r\n"));
    sandbox.succeed("run graph.JSON -i x=x.npy -o .");
    assert_eq!(sandbox.array::<f32>("y.npy").2, [1.0, 2.0, 1.0, 2.0]);
}

#[test]
fn mistakes_are_named() {
    let sandbox = with_model();
    sandbox.write("wide.npy", f32_npy("1, 3", &[0.0; 3]));
    for (arguments, expected) in [
        ("absent.onnx", "absent.onnx"),
        ("x.npy", "ONNX"),
        ("small.onnx -o out", "\"x\""),
        ("small.onnx -i x=x.npy", "give -o"),
        ("small.onnx -i x.npy -o out", "no ="),
        ("small.onnx -i x=wide.npy -o out", "[1, 3]"),
        ("small.onnx -i x=x.npy -i x=x.npy -o out", "\"x\""),
        ("small.onnx -i x=x.npy -o out --engine turbo", "turbo"),
        ("small.onnx -i x=x.npy -o out --plugins nowhere", "nowhere"),
    ] {
        sandbox.refuse(&format!("run {arguments}"), expected);
    }
    assert!(!sandbox.path("out").exists());
}
