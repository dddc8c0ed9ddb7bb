//! A plan's operands, threads and refusals.

use wootz::DType::{F32, F64, I8, I64};
use wootz::graph::{Graph, Op, Options};
use wootz::nn::Operation;
use wootz::{BinaryOp, Layout, ReduceOp, Spec, Stream, UnaryOp, View, ViewMut, array};

use super::Bench;
use crate::support::{Array, Rig, assert_refused};

on_every_device!(
    operands_may_be_on_the_host_in_any_layout,
    threads_share_a_plan,
    an_index_out_of_range_names_its_node_and_leaves_the_outputs,
    array_operations_fill_what_they_leave,
    a_fold_of_narrow_integers_widens,
    a_negative_axis_counts_from_the_last,
);

/// `(x - x.sum(0)).T`
fn centred() -> Graph {
    let mut b = Bench::new(F32);
    let x = b.input(&[2, 3]);
    let sums = b.apply(Op::reduce(ReduceOp::Sum, &[0]), &[x]);
    let y = b.apply(BinaryOp::Sub, &[x, sums]);
    let y = b.apply(Op::permute(&[1, 0]), &[y]);
    b.output(y);
    b.graph
}

fn operands_may_be_on_the_host_in_any_layout(rig: &Rig) {
    let plan = centred().compile(&rig.device, &Options::new()).unwrap();
    let (data, mut results) = ([1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], [9.0_f32; 11]);
    let mirrored = View::strided(&data, Layout::new(&[2, 3], &[3, -1]).unwrap()).unwrap();
    let spaced = ViewMut::strided(&mut results, Layout::new(&[3, 2], &[2, 6]).unwrap()).unwrap();
    plan.run_into(rig.stream(), &[mirrored], &mut [spaced]).unwrap();
    assert_eq!(results, [-6.0, 9.0, -5.0, 9.0, -4.0, 9.0, -3.0, 9.0, -2.0, 9.0, -1.0]);

    let run = |input: View<'_>| plan.run(rig.stream(), &[input]);
    assert_refused(
        run(View::new(&data, &[3, 2]).unwrap()),
        "input \"x0\" has shape [3, 2], not [2, 3]",
    );
    assert_refused(run(View::new(&[0_i64; 6], &[2, 3]).unwrap()), "input \"x0\" is i64, not f32");
    assert_refused(plan.run(rig.stream(), &[]), "takes [1, 1] inputs and outputs");
    assert_refused(
        plan.in_order(&[("z", View::new(&data, &[6]).unwrap())]),
        "there is no input \"z\"",
    );
}

fn a_fold_of_narrow_integers_widens(rig: &Rig) {
    use ReduceOp::{Max, Mean, Prod, Sum};
    let mut b = Bench::new(I8);
    let x = b.given(Array::new(I8, &[2], [100.0, 101.0]));
    for op in [Sum, Prod, Mean, Max] {
        let y = b.apply(Op::reduce(op, &[0]), &[x]);
        b.output(y);
    }
    let outputs = b.run(rig, &Options::new()).1;
    assert_eq!(
        Vec::from_iter(outputs.iter().map(|y| (y.spec().dtype(), y.reals()[0]))),
        [(I64, 201.0), (I64, 10_100.0), (F64, 100.5), (I8, 101.0)]
    );
}

fn a_negative_axis_counts_from_the_last(rig: &Rig) {
    let mut b = Bench::new(F32);
    let x = b.given(Array::new(F32, &[1, 2, 3], [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]));
    let ops =
        [Op::permute(&[0, -1, -2]), Op::slice(-2, 1, 2, 1), Op::reduce(ReduceOp::Sum, &[-1, 0])];
    let y = ops.into_iter().fold(x, |x, op| b.apply(op, &[x]));
    b.output(y);
    assert_eq!(b.run(rig, &Options::new()).1[0].reals(), [7.0, 9.0]);
}

fn threads_share_a_plan(rig: &Rig) {
    let plan = centred().compile(&rig.device, &Options::new()).unwrap();
    let work = |thread: usize| {
        let stream = if thread.is_multiple_of(2) {
            Stream::new(&rig.device).unwrap()
        } else {
            rig.stream().clone()
        };
        let values = Vec::from_iter((0..20).map(|turn| (thread * 100 + turn) as f64));
        let run = |&value: &f64| {
            plan.run(&stream, &[Array::filled(F32, &[2, 3], value).upload(&stream).view()]).unwrap()
        };
        for (outputs, value) in Vec::from_iter(values.iter().map(run)).iter().zip(values) {
            assert_eq!(Array::download(&outputs[0]).reals(), [-value; 6]);
        }
    };
    std::thread::scope(|scope| (0..6).for_each(|thread| drop(scope.spawn(move || work(thread)))));
}

fn an_index_out_of_range_names_its_node_and_leaves_the_outputs(rig: &Rig) {
    let mut b = Bench::new(F32);
    let (table, indices) =
        (b.known(&Array::counting(F32, &[4, 1])), b.given(Array::filled(I64, &[2], 0.0)));
    let y = b.apply(Op::from(Operation::embedding()).named("words"), &[table, indices]);
    b.output(y);
    let run = |options: Options, results: &mut [f32; 2]| {
        let (input, output) = (View::new(&[3_i64, 4], &[2])?, ViewMut::new(results, &[2, 1])?);
        b.graph.compile(&rig.device, &options)?.run_into(rig.stream(), &[input], &mut [output])
    };
    let mut results = [7.0; 2];
    assert_refused(
        run(Options::new(), &mut results),
        "node \"words\" (embedding): index 4 at position 1",
    );
    assert_eq!(results, [7.0; 2]);
    run(Options::new().check_indices(false), &mut results).unwrap();
    assert_eq!(results[0], Array::counting(F32, &[4, 1]).reals()[3] as f32);
}

fn array_operations_fill_what_they_leave(rig: &Rig) {
    let mut b = Bench::new(F32);
    let x = b.given(Array::new(F32, &[5], [4.0, 3.0, -2.0, 1.0, -5.0]));
    let (flags, offsets) =
        (b.with(BinaryOp::Less, x, 0.0), b.known(&Array::new(I64, &[2], [1.0, 4.0])));
    let chosen = b.graph.apply_all(array::Operation::select(), &[x, flags]).unwrap();
    let sort = array::Operation::argsort().with_found().segments(array::Segments::Offsets);
    let sorted = b.graph.apply_all(sort, &[x, offsets]).unwrap();
    chosen.into_iter().chain(sorted).for_each(|y| b.output(y));
    let outputs = Vec::from_iter(b.run(rig, &Options::new()).1.iter().map(Array::reals));
    let expected: [&[f64]; 4] = [
        &[-2.0, -5.0, 0.0, 0.0, 0.0],
        &[2.0],
        &[4.0, -2.0, 1.0, 3.0, -5.0],
        &[0.0, 2.0, 3.0, 1.0, 4.0],
    ];
    assert_eq!(outputs, expected);
}

#[test]
fn a_mistake_names_its_node_and_changes_nothing() {
    let mut b = Bench::new(F32);
    let (x, y, foreign) = (b.input(&[2, 3]), b.input(&[4]), Bench::new(F32).input(&[1]));
    let graph = &mut b.graph;
    for (op, inputs, expected) in [
        (
            Op::from(BinaryOp::Add).named("skip"),
            &[x, y][..],
            "node \"skip\" (add): the shapes [2, 3] and [4]",
        ),
        (
            Operation::linear().into(),
            &[x, y],
            "node \"0\" (linear): an input of shape [2, 3] does not suit",
        ),
        (Operation::softmax(2).into(), &[x], "(softmax): axis 2 is out of bounds"),
        (wootz::Operation::einsum("ij,j").into(), &[x, y], "(einsum): "),
        (array::Operation::top_k(1).into(), &[y], "it has 2 outputs"),
        (Op::reshape(&[5]), &[x], "[2, 3] has not as many elements as [5]"),
        (Op::permute(&[0, 0]), &[x], "[0, 0] is not an order"),
        (Op::slice(1, 1, 2, 2), &[x], "has no 2 indices from 1 in steps of 2"),
        (Op::reduce(ReduceOp::Sum, &[1, 1]), &[x], "not distinct axes"),
        (Op::reduce(ReduceOp::Sum, &[1, -1]), &[x], "not distinct axes"),
        (Op::reduce(ReduceOp::Sum, &[-3]), &[x], "axis -3 is out of bounds"),
        (Op::slice(2, 0, 1, 1), &[x], "axis 2 is out of bounds"),
        (Op::bitcast(I64), &[x], "f32 cannot be seen as i64"),
        (Op::where_(), &[x, x, x], "the condition is f32"),
        (BinaryOp::BitAnd.into(), &[x, x], "bit_and is not defined for floating-point operands"),
        (UnaryOp::Exp.into(), &[x, x], "it takes 1 inputs, not 2"),
        (UnaryOp::Exp.into(), &[foreign], "belongs to another graph"),
    ] {
        assert_refused(graph.apply(op, inputs), expected);
    }
    assert_refused(graph.input("x0", &Spec::new(F32, &[]).unwrap()), "two inputs are named \"x0\"");
    assert_refused(graph.scalar(0.5, I64), "i64 cannot hold the number 0.5");
    assert_refused(graph.compile(&Rig::cpu().unwrap().device, &Options::new()), "no outputs");
    assert_eq!(format!("{graph:?}"), "Graph(inputs: 2, nodes: 0, outputs: 0)");
}

#[test]
fn a_picture_and_a_profile_name_the_fused_nodes() {
    let (mut b, rig) = (Bench::new(F32), Rig::cpu().unwrap());
    let x = b.input(&[4]);
    let y = b.apply(Op::from(UnaryOp::Exp).named("a \"b\"\\"), &[x]);
    let y = b.apply(Op::from(UnaryOp::Neg).named("<c>&\n"), &[y]);
    b.output(y);
    let (plan, _) = b.run(&rig, &Options::new());
    let (dot, lines) = (
        plan.to_dot(),
        [
            r#"label="exp + neg [4]\na \"b\"\\\n<c>&amp; "]"#,
            "input0 -> kernel1;",
            "kernel1 -> output0;",
        ],
    );
    assert!(lines.iter().all(|line| dot.contains(line)), "{dot}");
    let profile = plan.profile(rig.stream(), &[rig.upload(&b.inputs)[0].view()]).unwrap();
    assert_eq!((profile.len(), &profile[0].nodes[1][..]), (1, "<c>&\n"));
}
