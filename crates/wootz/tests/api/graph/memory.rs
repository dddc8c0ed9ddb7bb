//! The arena and the weights.

use wootz::DType::F32;
use wootz::graph::{Op, Options};
use wootz::nn::Operation;
use wootz::{BinaryOp, Device, UnaryOp};

use super::Bench;

/// From the explanation.
fn live_bytes(plan: &wootz::graph::Plan) -> usize {
    plan.to_string().split_once("at most ").unwrap().1.split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn a_long_chain_needs_two_tensors_and_one_copy_of_its_weights() {
    let mut b = Bench::new(F32);
    let (x, w) = (b.input(&[64, 32]), b.weights(&[32, 32]));
    let y = (0..50).fold(x, |x, _| b.apply(Operation::linear(), &[x, w]));
    b.output(y);
    let plan = b.graph.compile(&Device::cpu().unwrap(), &Options::new()).unwrap();
    assert_eq!(
        [plan.kernel_count(), plan.arena_size(), plan.weights_size()],
        [50, 2 * 64 * 32 * 4, 32 * 32 * 4]
    );
}

#[test]
fn the_arena_stays_under_twice_the_live_tensors() {
    for seed in 0..200 {
        let (mut b, mut rng) = (Bench::new(F32), fastrand::Rng::with_seed(seed));
        let mut open = vec![b.input(&[1, 64])];
        for _ in 0..60 {
            let x = open[rng.usize(..open.len())];
            let row = b.apply(Op::slice(0, 0, 1, 1), &[x]);
            let rows = b.apply(Op::broadcast(&[1 << rng.usize(..8), 64]), &[row]);
            open.push(b.apply(UnaryOp::Tanh, &[rows]));
            if open.len() > 4 {
                let spent = [(); 2].map(|()| open.swap_remove(rng.usize(..open.len())));
                let row = b.apply(Op::slice(0, 0, 1, 1), &[spent[1]]);
                open.push(b.apply(BinaryOp::Add, &[spent[0], row]));
            }
        }
        open.into_iter().for_each(|y| b.output(y));
        let plan = b
            .graph
            .compile(&Device::cpu().unwrap(), &Options::new().knob("wootz.fuse", 0))
            .unwrap();
        assert!(plan.arena_size() <= 2 * live_bytes(&plan), "seed {seed}: {plan}");
    }
}

#[test]
fn a_graph_of_many_nodes_compiles_and_runs() {
    let mut b = Bench::new(F32);
    let (x, one) = (b.given(crate::support::Array::filled(F32, &[3], 0.0)), b.number(1.0));
    let known = (0..5_000).fold(one, |sum, _| b.apply(BinaryOp::Add, &[sum, one]));
    let y = (0..50_000).fold(x, |sum, _| b.apply(BinaryOp::Add, &[sum, one]));
    let y = b.apply(BinaryOp::Add, &[y, known]);
    b.output(y);
    assert_eq!(
        b.run(&crate::support::Rig::cpu().unwrap(), &Options::new()).1[0].reals(),
        [55_001.0; 3]
    );
}
