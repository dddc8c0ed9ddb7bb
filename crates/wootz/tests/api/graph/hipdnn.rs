//! Graphs in hipDNN's JSON.

use wootz::graph::{Graph, Options};
use wootz::{Device, View};

use crate::support::assert_refused;

/// A channels-last convolution of two groups, less a constant, through a clipped ReLU.
const FUSED: &str = r#"{
  "name": "", "compute_data_type": "float", "io_data_type": "float", "intermediate_data_type": "float",
  "tensors": [
    {"uid": 1, "name": "x", "dims": [1, 2, 1, 3], "strides": [6, 1, 6, 2], "data_type": "float", "virtual": false},
    {"uid": 2, "name": "w", "dims": [2, 1, 1, 2], "strides": [2, 2, 2, 1], "data_type": "unset", "virtual": false},
    {"uid": 3, "name": "", "dims": [1, 2, 1, 3], "strides": [6, 1, 6, 2], "data_type": "float", "virtual": true},
    {"uid": 4, "name": "", "dims": [1], "strides": [1], "data_type": "float", "virtual": false, "value": 4.0, "value_type": "Float32Value"},
    {"uid": 5, "name": "", "dims": [], "strides": [], "data_type": "unset", "virtual": true},
    {"uid": 0, "name": "", "dims": [1, 2, 1, 3], "strides": [6, 1, 6, 2], "data_type": "half", "virtual": false}
  ],
  "nodes": [
    {"name": "conv", "type": "ConvolutionFwdAttributes", "compute_data_type": "unset",
     "inputs": {"x_tensor_uid": 1, "w_tensor_uid": 2}, "outputs": {"y_tensor_uid": 3},
     "parameters": {"conv_mode": "CROSS_CORRELATION", "pre_padding": [0, 1], "post_padding": [0, 0], "stride": [1, 1], "dilation": [1, 1]}},
    {"name": "shift", "type": "PointwiseAttributes", "outputs": {"out_0_tensor_uid": 5},
     "inputs": {"operation": "sub", "in_0_tensor_uid": 3, "in_1_tensor_uid": 4, "in_2_tensor_uid": null}},
    {"name": "clip", "type": "PointwiseAttributes", "outputs": {"out_0_tensor_uid": 0},
     "inputs": {"operation": "relu_fwd", "in_0_tensor_uid": 5, "in_1_tensor_uid": null, "relu_lower_clip": null, "relu_upper_clip": 30.0}}
  ]
}"#;

fn load(text: &str) -> wootz::Result<Graph> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    Graph::load(&file)
}

/// The output's memory.
fn run(text: &str) -> Vec<f32> {
    let device = Device::cpu().unwrap();
    let plan = load(text).unwrap().compile(&device, &Options::new()).unwrap();
    let (x, w) = ([1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], [1.0_f32, 2.0, 3.0, 4.0]);
    let inputs = Vec::from_iter(
        plan.inputs()
            .zip([&x[..], &w])
            .map(|((_, spec), data)| View::strided(data, spec.layout().clone()).unwrap()),
    );
    assert_eq!((plan.outputs().next().unwrap().0, plan.kernel_count()), ("0", 1), "{plan}");
    let memory = plan.run(device.stream(), &inputs).unwrap()[0].to_bytes_in_memory_order().unwrap();
    memory.as_chunks().0.iter().map(|&bytes| wootz::f16::from_ne_bytes(bytes).into()).collect()
}

#[test]
fn a_convolution_with_pointwise_nodes_is_one_kernel() {
    assert_eq!(run(FUSED), [0.0, 4.0, 3.0, 18.0, 9.0, 30.0]);
    assert_eq!(
        run(&FUSED.replace("CROSS_CORRELATION", "convolution")),
        [0.0, 2.0, 1.0, 16.0, 7.0, 30.0]
    );
    for (mode, expected) in [
        ("cmp_gt", [0.0, 1.0, 1.0, 1.0, 1.0, 1.0]),
        ("ADD_SQUARE", [18.0, 24.0, 23.0, 30.0, 29.0, 30.0]),
        ("relu_bwd", [2.0, 8.0, 7.0, 22.0, 13.0, 30.0]),
    ] {
        assert_eq!(run(&FUSED.replace("\"sub\"", &format!("{mode:?}"))), expected, "{mode}");
    }
}

#[test]
fn what_cannot_be_read_is_named() {
    let unknown = FUSED.replace("ConvolutionFwd", "Sdpa").replacen("Pointwise", "RMSNorm", 1);
    assert_refused(load(&unknown), "not supported: RMSNormAttributes, SdpaAttributes");
    for (from, to, expected) in [
        ("\"half\"", "\"fp8_e4m3\"", "the data type \"fp8_e4m3\" is not supported"),
        (
            "\"pre_padding\": [0, 1]",
            "\"pre_padding\": [0, 0]",
            "\"conv\": tensor 3 has the dims [1, 2, 1, 3], but the result has [1, 2, 1, 2]",
        ),
        (
            "\"in_0_tensor_uid\": 3",
            "\"in_0_tensor_uid\": 0",
            "\"shift\": tensor 0 is not defined before it is read, or is part of a cycle",
        ),
        ("\"uid\": 5", "\"uid\": 4", "two tensors have the uid 4"),
        ("\"sub\"", "\"mystery\"", "no pointwise operation \"mystery\""),
    ] {
        assert_refused(load(&FUSED.replace(from, to)), expected);
    }
}
