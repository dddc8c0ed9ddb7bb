//! Serving an ONNX model. The operators are tested from Python, which has ONNX's own tests.

use wootz::graph::Options;
use wootz::onnx::Model;
use wootz::{Device, View};

/// `x: f32 [n, 2]` gives `y = relu(x @ [[3, 0], [1, 1]])`, and `-x` under the name `../Y`.
const SMALL: &[u8] = include_bytes!("small.onnx");

#[test]
fn threads_share_a_model_and_its_bounded_cache() {
    let device = Device::best().unwrap();
    let model = Model::from_bytes(SMALL, &device, &Options::new()).unwrap().with_cache_size(2);
    assert_eq!(model.inputs()[0].to_string(), "\"x\": f32 [n, 2]");
    assert_eq!(Vec::from_iter(model.outputs().iter().map(|port| port.name())), ["y", "../Y"]);
    std::thread::scope(|scope| {
        for rows in 1..6 {
            let (model, device) = (&model, &device);
            scope.spawn(move || {
                let (x, stream) = ([1.0_f32, -2.0].repeat(rows), device.stream());
                for _ in 0..4 {
                    let y = model.run(stream, &[("x", View::new(&x, &[rows, 2]).unwrap())]);
                    assert_eq!(y.unwrap()[0].to_vec::<f32>().unwrap(), [1.0, 0.0].repeat(rows));
                }
            });
        }
    });
    assert_eq!(model.cached_plans(), 2);
}

#[test]
fn an_output_feeds_the_next_run_where_it_lies() {
    let (device, folder) = (Device::best().unwrap(), tempfile::tempdir().unwrap());
    let (path, stream) = (folder.path().join("small.onnx"), device.stream());
    std::fs::write(&path, SMALL).unwrap();
    let model = Model::load(path, &device, &Options::new()).unwrap();
    let first = model.run(stream, &[("x", View::new(&[1.0_f32, 2.0], &[1, 2]).unwrap())]).unwrap();
    let second = model.run(stream, &[("x", first[0].view())]).unwrap();
    assert_eq!(second[0].to_vec::<f32>().unwrap(), [17.0, 2.0]);
    let error = model.run(stream, &[("X", first[0].view())]).unwrap_err().to_string();
    assert!(error.contains("\"X\"") && error.contains("\"x\""), "{error}");
}
