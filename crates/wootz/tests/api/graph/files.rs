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
    let condition = b.given(Array::filled(DType::Bool, &[4], 1.0));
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
        (array::Operation::unique_consecutive().capacity(2).into(), vec![row]),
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
        (Layer::adaptive_max_pool(&[2]).into(), vec![image]),
        (Layer::channel_shuffle(2).into(), vec![image]),
        (Layer::resample(&[3], Interpolation::NearestExact).into(), vec![image]),
        (Layer::pad(&[[1, 0]], PadMode::Constant).fill(2.0).into(), vec![row]),
        (Op::where_(), vec![condition, row, weight]),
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
fn an_array_operation_is_spelled_as_its_constructor_and_options() {
    use array::{Fold, Operation as A, Side};
    const ROW: usize = 0;
    const INDICES: usize = 1;
    const PAIRS: usize = 2;
    let sum = ReduceOp::Sum;
    #[rustfmt::skip]
    let cases: Vec<(A, &str, &str, &[usize])> = vec![
        (A::reduce(sum).initial(2), "reduce", r#"{"initial":2,"op":"sum"}"#, &[ROW]),
        (A::reduce(Fold::cpp("b")).item_axes(1).initial_item([1, 2]), "reduce", r#"{"initial_item":[1,2],"item_axes":1,"op":{"cpp":"b"}}"#, &[PAIRS]),
        (A::argmin(), "argmin", "{}", &[ROW]),
        (A::argmax().with_found(), "argmax", r#"{"with_found":true}"#, &[ROW]),
        (A::scan(sum), "scan", r#"{"op":"sum"}"#, &[ROW]),
        (A::scan_by_key(sum).same_key("a < b"), "scan_by_key", r#"{"op":"sum","same_key":"a < b"}"#, &[ROW, ROW]),
        (A::reduce_by_key(sum), "reduce_by_key", r#"{"op":"sum"}"#, &[ROW, ROW]),
        (A::sort().bits(1..9), "sort", r#"{"bits":[1,9]}"#, &[ROW]),
        (A::sort_by_key().comparator("a > b"), "sort_by_key", r#"{"comparator":"a > b"}"#, &[ROW, ROW]),
        (A::argsort(), "argsort", "{}", &[ROW]),
        (A::top_k(2), "top_k", r#"{"k":2}"#, &[ROW]),
        (A::bottom_k(2), "bottom_k", r#"{"k":2}"#, &[ROW]),
        (A::merge().descending(), "merge", r#"{"descending":true}"#, &[ROW, ROW]),
        (A::merge_by_key(), "merge_by_key", "{}", &[ROW; 4]),
        (A::search(Side::Right), "search", r#"{"side":"right"}"#, &[ROW, ROW]),
        (A::select().flag_test("x > 1"), "select", r#"{"flag_test":"x > 1"}"#, &[ROW, INDICES]),
        (A::select_if("x"), "select_if", r#"{"test":"x"}"#, &[ROW]),
        (A::partition(), "partition", "{}", &[ROW, INDICES]),
        (A::partition_if("x"), "partition_if", r#"{"test":"x"}"#, &[ROW]),
        (A::partition3("x", "!x"), "partition3", r#"{"first":"x","second":"!x"}"#, &[ROW]),
        (A::unique_consecutive(), "unique_consecutive", "{}", &[ROW]),
        (A::unique_by_key(), "unique_by_key", "{}", &[ROW, ROW]),
        (A::run_length_encode(), "run_length_encode", "{}", &[ROW]),
        (A::repeated_runs(), "repeated_runs", "{}", &[ROW]),
        (A::run_length_decode().capacity(9), "run_length_decode", r#"{"capacity":9}"#, &[ROW, INDICES]),
        (A::histogram(3, 0.0, 1.0), "histogram", r#"{"bins":3,"high":1.0,"low":0.0}"#, &[ROW]),
        (A::histogram(3, 0.0, 1.0).axis(0).channel_bounds(&[[0.0, 1.0], [2.0, 3.0]]), "histogram", r#"{"axis":0,"bins":3,"channel_bounds":[[0.0,1.0],[2.0,3.0]]}"#, &[PAIRS]),
        (A::histogram_with_edges(), "histogram_with_edges", "{}", &[ROW, ROW]),
        (A::adjacent_difference(Side::Left), "adjacent_difference", r#"{"side":"left"}"#, &[ROW]),
        (A::adjacent_difference_with(Side::Left, "a"), "adjacent_difference_with", r#"{"operator":"a","side":"left"}"#, &[ROW]),
        (A::copy_ranges(), "copy_ranges", "{}", &[ROW, INDICES, INDICES, INDICES]),
        (A::transform("-a"), "transform", r#"{"expression":"-a"}"#, &[ROW]),
        (A::for_each("x = a;"), "for_each", r#"{"statements":"x = a;"}"#, &[ROW]),
    ];
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("graph.json");
    for (operation, name, attributes, inputs) in cases {
        let (op, name) = (Op::from(operation), format!("array.{name}"));
        assert_eq!(format!("{:?}", Op::parse(&name, attributes).unwrap()), format!("{op:?}"));
        let mut b = Bench::new(F32);
        let values = [b.input(&[4]), b.given(Array::filled(I64, &[4], 1.0)), b.input(&[4, 2])];
        let inputs = Vec::from_iter(inputs.iter().map(|&at| values[at]));
        b.graph.apply_all(op, &inputs).unwrap().into_iter().for_each(|y| b.output(y));
        b.graph.save(&path).unwrap();
        let text = std::fs::read_to_string(&path).unwrap();
        let start = match attributes {
            "{}" => "{\"inputs\"".into(),
            _ => format!("{{\"attributes\":{attributes},"),
        };
        assert!(text.contains(&start) && text.contains(&format!("\"op\":\"{name}\"")), "{text}");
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
        ("\"probability\"", "\"dropout\"", "\"probability\" is missing"),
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
