//! Each gradient is the derivative of its forward pass.

use fastrand::Rng;
use wootz_core::DType::F64;
use wootz_core::nn::Role::{self, *};
use wootz_core::nn::{Direction, NnProblem, PoolKind, Primitive};
use wootz_reference::Reference;
use wootz_reference::nn::problems::{self, Conv, Format, Kind, Limits};
use wootz_reference::nn::{Data, Inputs, run};

const STEP: f64 = 1e-7;

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Compares the slope of `Y · dy` along a random change of one input with what `gradient` predicts.
fn assert_slope(forward: &NnProblem, inputs: &Inputs, role: Role, dy: &[f64], gradient: &[f64]) {
    let (mut rng, values) = (Rng::with_seed(1), inputs.get(role));
    let change = Vec::from_iter(values.iter().map(|_| rng.f64() - 0.5));
    let [below, above] = [-STEP, STEP].map(|step| {
        let mut moved = inputs.clone();
        moved.set(role, &Vec::from_iter(values.iter().zip(&change).map(|(x, dx)| x + step * dx)));
        // A window with no input has a constant maximum of -∞.
        let y = run(&Reference, forward, &moved).unwrap().get(Y).into_iter();
        dot(&Vec::from_iter(y.map(|y| if y == f64::NEG_INFINITY { 0.0 } else { y })), dy)
    });
    let (measured, predicted) = ((above - below) / (2.0 * STEP), dot(gradient, &change));
    assert!(
        (measured - predicted).abs() < 1e-5 * (1.0 + predicted.abs()),
        "{measured}, not {predicted}, for the {role} of {forward}"
    );
}

fn assert_gradients(forward: &NnProblem, backward: &NnProblem) {
    let inputs = Inputs::new(forward, Data::Uniform, 1);
    let outputs = run(&Reference, forward, &inputs).unwrap();
    let mut given = Inputs::new(backward, Data::Uniform, 2);
    given.scalars.clone_from(&inputs.scalars);
    for role in backward.inputs().iter().map(|input| input.role).filter(|&role| role != DY) {
        let is_input = forward.find_input(role).is_some();
        given.set(role, &if is_input { inputs.get(role) } else { outputs.get(role) });
    }
    let gradients = run(&Reference, backward, &given).unwrap();
    let pairs = [
        (X, DX),
        (W, DW),
        (Q, DQ),
        (K, DK),
        (V, DV),
        (Bias, DBias),
        (Scale, DScale),
        (Shift, DShift),
    ];
    for (role, of) in pairs.into_iter().filter(|&(_, of)| backward.find_output(of).is_some()) {
        assert_slope(forward, &inputs, role, &given.get(DY), &gradients.get(of));
    }
}

fn has_every_result(forward: &NnProblem) -> bool {
    let extra = match forward.primitive() {
        Primitive::Attention(_) => 1,
        Primitive::Pool(pool) => usize::from(pool.kind == PoolKind::Max),
        Primitive::Normalize(options) => 1 + usize::from(options.centred),
        _ => 0,
    };
    forward.outputs().len() == 1 + extra
}

#[test]
fn of_random_layers() {
    let (mut rng, limits) =
        (Rng::with_seed(1), Limits { max_terms: 400, dtypes: vec![F64], plain: true });
    for kind in [
        Kind::Attention,
        Kind::Pool,
        Kind::Normalize,
        Kind::Softmax,
        Kind::Resample,
        Kind::Embedding,
        Kind::Pick,
        Kind::CrossEntropy,
    ] {
        let drawn = std::iter::repeat_with(|| problems::random(&mut rng, kind, &limits));
        for forward in drawn.filter(has_every_result).take(30) {
            assert_gradients(&forward, &problems::gradient(&forward));
        }
    }
}

#[test]
fn of_a_convolution() {
    let mut shape = Conv::new(2, 4, 6, &[7, 6], &[3, 2]).groups(2).stride(2).padding(1);
    shape.windows[1].dilation = 3;
    let problem = |direction| shape.problem(direction, F64, Format::ChannelsLast);
    for direction in [Direction::Data, Direction::Weights] {
        assert_gradients(&problem(Direction::Forward), &problem(direction));
    }
}

#[test]
fn of_the_ctc_loss() {
    let problem = problems::ctc(F64, [14, 6, 3], 3);
    let inputs = Inputs::new(&problem, Data::Uniform, 1);
    let occupancy = run(&Reference, &problem, &inputs).unwrap().get(Occupancy);
    assert_slope(&problem, &inputs, X, &[-1.0; 6], &occupancy);
}
