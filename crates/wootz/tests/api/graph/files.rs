//! Saved graphs.

use std::path::{Path, PathBuf};

use wootz::DType::{self, F32, I64};
use wootz::graph::{Graph, Op, Options};
use wootz::nn::{
    Activation, Cell, Direction, Interpolation, Operation as Layer, PadMode, Reduction,
};
use wootz::{BinaryOp, Layout, Operation, ReduceOp, Subscripts, UnaryOp, array};

use super::Bench;
use crate::support::{Array, Rig, assert_refused};

/// One node of each kind of attribute. Its file is `version_1.json`, so it may not change.
fn variety() -> Bench {
    let mut b = Bench::new(F32);
    let (image, row) =
        (b.given(Array::counting(F32, &[1, 2, 4, 4])), b.given(Array::counting(F32, &[4])));
    let (classes, taps) = (
        b.given(Array::filled(I64, &[1, 4, 4], 1.0)),
        b.known(&Array::counting(F32, &[2, 1, 2, 2])),
    );
    let (steps, state) = (
        b.known(&Array::filled(F32, &[2, 1, 1], 0.5)),
        b.known(&Array::filled(F32, &[1, 1, 1], 0.25)),
    );
    let (weight, complex) =
        (b.known(&Array::filled(F32, &[1, 1], 0.5)), b.known(&Array::counting(DType::C128, &[2])));
    let clip = Activation::Clip { low: f64::NEG_INFINITY, high: 90.1 };
    let nodes: Vec<(Op, Vec<_>)> = vec![
        (
            Layer::convolution()
                .groups(2)
                .stride(&[2, 1])
                .padding(&[[1, 0]])
                .with_activation(clip)
                .into(),
            vec![image, taps],
        ),
        (Layer::average_pool(&[3]).ceil().count_padding().into(), vec![image]),
        (Layer::group_norm(2, 1e-3).for_gradient().into(), vec![image]),
        (Layer::activation(Activation::Gelu).gradient(&[0]).into(), vec![row, row]),
        (Layer::dropout(0.5).seed(u64::MAX, 3).into(), vec![image]),
        (Layer::resample(&[3], Interpolation::LinearCorners).into(), vec![image]),
        (Layer::pad(&[[1, -1]], PadMode::Reflect).into(), vec![row]),
        (
            Layer::cross_entropy().ignore(-100).smoothing(0.1).reduction(Reduction::Sum).into(),
            vec![image, classes],
        ),
        (
            Layer::recurrent(Cell::Tanh).direction(Direction::Reverse).into(),
            vec![steps, state, weight, weight],
        ),
        (
            array::Operation::scan(ReduceOp::Max).exclusive().initial(-7).axis(-1).into(),
            vec![image],
        ),
        (array::Operation::argsort().descending().with_found().into(), vec![row]),
        (array::Operation::histogram(3, 0.0, 4.5).closed().into(), vec![row]),
        (array::Operation::unique().capacity(2).into(), vec![row]),
        (array::Operation::adjacent_difference(array::Side::Right).into(), vec![row]),
        (Operation::einsum("nchw,w->hn").map_input(1, UnaryOp::Neg).into(), vec![image, row]),
        (
            Operation::reduce(ReduceOp::Min, Subscripts::numbered([[7]], Some([0_u32; 0]))).into(),
            vec![row],
        ),
        (
            Operation::elementwise(&[BinaryOp::Max], "i,j->ij").output_dtype(DType::F16).into(),
            vec![row, row],
        ),
        (Op::slice(0, 3, 2, -2).named("every \"other\""), vec![row]),
        (Op::reduce(ReduceOp::Mean, &[3, 1]), vec![image]),
        (Op::bitcast(DType::U32), vec![row]),
        (BinaryOp::Pow.into(), vec![row, row]),
        (BinaryOp::Mul.into(), vec![complex, weight]),
    ];
    for (op, inputs) in nodes {
        b.graph.apply_all(op, &inputs).unwrap().into_iter().for_each(|y| b.output(y));
    }
    b.graph.output_as("columns", image, Layout::column_major(&[1, 2, 4, 4]).unwrap()).unwrap();
    b
}

fn released() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/api/graph/version_1.json")
}

#[test]
fn the_first_version_of_the_format_opens_and_is_written_again() {
    let (original, rig, folder) = (variety(), Rig::cpu().unwrap(), tempfile::tempdir().unwrap());
    let loaded = Bench { graph: Graph::load(released()).unwrap(), ..variety() };
    let [wanted, got] = [&original, &loaded].map(|b| b.run(&rig, &Options::new()).1);
    let shown = |outputs: Vec<Array>| Vec::from_iter(outputs.iter().map(|y| (y.spec(), y.reals())));
    assert_eq!(shown(got), shown(wanted));
    let copy = folder.path().join("copy.json");
    for graph in [original.graph, loaded.graph] {
        graph.save(&copy).unwrap();
        let lines = |path: &Path| {
            Vec::from_iter(std::fs::read_to_string(path).unwrap().lines().map(String::from))
        };
        assert_eq!(lines(&copy), lines(&released()));
    }
}

#[test]
fn a_file_may_be_edited_but_not_be_wrong() {
    let folder = tempfile::tempdir().unwrap();
    let (path, weights) =
        (folder.path().join("graph.json"), folder.path().join("graph.json.safetensors"));
    variety().graph.save(&path).unwrap();
    let text = std::fs::read_to_string(&path).unwrap();
    let load = |text: String| std::fs::write(&path, text).map(|()| Graph::load(&path)).unwrap();
    load(format!(
        "\u{feff}{}\r\n",
        text.replace('\n', "\r\n\r\n")
            .replace("\"f32\"", "\"Float32\"")
            .replace("nn.pad", "NN.Pad")
    ))
    .unwrap();
    for (from, to, expected) in [
        ("\"version\": 1", "\"version\": 2", "version 2 of the format"),
        ("wootz graph", "other", "neither wootz nor hipDNN"),
        ("\"groups\"", "\"group\"", "\"0\" in \"nodes\": the key \"group\" is unknown"),
        ("\"stride\":[2,1]", "\"stride\":[2,-1]", "\"stride\": -1 is not a count"),
        ("nn.pad", "nn.pod", "unknown operation \"nn.pod\""),
        ("\"inputs\":[1,1]", "\"inputs\":[1,30]", "tensor 30 is not defined before it is read"),
        ("\"shape\":[2,1,2,2]", "\"shape\":[2,1,4,1]", "the weights have it as F32 [2, 1, 2, 2]"),
        ("\"nodes\": [", "\"nodes\": [[", "it is not JSON"),
    ] {
        assert!(text.contains(from), "{from}");
        assert_refused(load(text.replacen(from, to, 1)), expected);
    }
    assert_refused(load("[".repeat(100_000)), "it is not JSON");
    let mut bytes = std::fs::read(&weights).unwrap();
    *bytes.last_mut().unwrap() ^= 1;
    std::fs::write(&weights, bytes).unwrap();
    assert_refused(load(text.clone()), "is not the file that was saved with it");
    std::fs::remove_file(&weights).unwrap();
    assert_refused(load(text), "graph.json.safetensors");
}
