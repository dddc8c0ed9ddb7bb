//! Random graphs, fused and not, against a naive evaluation of each node.

use fastrand::Rng;
use wootz::BinaryOp::{self, *};
use wootz::graph::{Op, Options, Value};
use wootz::nn::{self, Activation, PadMode};
use wootz::{DType, Operation, ReduceOp, UnaryOp, array};

use super::{Bench, assert_close};
use crate::support::{Array, Rig, views};

on_every_device!(whole_numbers_give_equal_results, reals_stay_within_rounding);

/// Products and sums of two numbers up to this are exact in `f32`.
const LARGEST: f64 = 200.0;
const MOST_ELEMENTS: usize = 3000;

#[derive(Clone)]
struct Known {
    value: Value,
    shape: Vec<usize>,
    elements: Vec<f64>,
}

struct Growth {
    bench: Bench,
    rng: Rng,
    all: Vec<Known>,
    is_exact: bool,
    reference: Rig,
}

fn indices(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![vec![]], |all, &extent| {
        all.iter()
            .flat_map(|index| (0..extent).map(move |at| [&index[..], &[at]].concat()))
            .collect()
    })
}

impl Known {
    /// With NumPy's broadcasting.
    fn at(&self, index: &[usize]) -> f64 {
        let own = index[index.len() - self.shape.len()..].iter().zip(&self.shape);
        self.elements[own.fold(0, |place, (&at, &extent)| place * extent + at % extent)]
    }
}

impl Growth {
    fn leaf(&mut self, shape: &[usize]) -> Known {
        let draw =
            |_| if self.is_exact { self.rng.i8(-2..=2).into() } else { self.rng.f64() * 2.0 - 1.0 };
        let elements = Vec::from_iter((0..shape.iter().product()).map(draw));
        let data = Array::new(self.bench.dtype, shape, elements.iter().copied());
        let value = match self.rng.usize(..4) {
            0 | 1 => self.bench.known(&data),
            2 => self.bench.given(data),
            _ => self.bench.given(data.scattered(&mut self.rng)),
        };
        Known { value, shape: shape.into(), elements }
    }

    /// Something that is broadcast to `shape`: an earlier value if one is, or a leaf.
    fn partner(&mut self, shape: &[usize]) -> Known {
        let fits = |one: &&Known| shape.ends_with(&one.shape);
        if let Some(earlier) = self
            .rng
            .choice(Vec::from_iter(self.all.iter().filter(fits)))
            .filter(|_| self.rng.bool())
        {
            return earlier.clone();
        }
        let kept = &shape[if self.rng.bool() { 0 } else { self.rng.usize(..=shape.len()) }..];
        let own = Vec::from_iter(
            kept.iter().map(|&extent| if self.rng.usize(..5) == 0 { 1 } else { extent }),
        );
        self.leaf(&own)
    }

    fn node(
        &mut self,
        op: impl Into<Op>,
        inputs: &[&Known],
        element: impl Fn(&[usize]) -> f64,
    ) -> Known {
        let value = self.bench.apply(op, &Vec::from_iter(inputs.iter().map(|x| x.value)));
        let shape = self.bench.graph.spec(value).unwrap().shape().to_vec();
        Known {
            value,
            elements: indices(&shape).iter().map(|index| element(index)).collect(),
            shape,
        }
    }

    /// A node whose operation the reference back end computes.
    fn delegated(
        &mut self,
        op: impl Into<Op>,
        inputs: &[&Known],
        run: impl Fn(&Rig, &[wootz::View<'_>]) -> wootz::Tensor,
    ) -> Known {
        let arrays = Vec::from_iter(
            inputs.iter().map(|x| Array::new(DType::F64, &x.shape, x.elements.iter().copied())),
        );
        let elements =
            Array::download(&run(&self.reference, &views(&self.reference.upload(&arrays)))).reals();
        Known { elements, ..self.node(op, inputs, |_| 0.0) }
    }

    fn layer(&mut self, layer: nn::Operation, inputs: &[&Known]) -> Known {
        self.delegated(layer.clone(), inputs, |rig, inputs| {
            layer.run(rig.stream(), inputs).map(|[y]| y).unwrap()
        })
    }

    fn binary(&mut self, op: BinaryOp, x: &Known, y: &Known) -> Known {
        let function = |a: f64, b: f64| match op {
            Add => a + b,
            Sub => a - b,
            Mul => a * b,
            Min => a.min(b),
            Max => a.max(b),
            Less => (a < b).into(),
            _ => (a == b).into(),
        };
        self.node(op, &[x, y], |at| function(x.at(at), y.at(at)))
    }

    fn grow(&mut self, x: &Known) -> Option<Known> {
        let (shape, rank, dtype) = (&x.shape, x.shape.len(), self.bench.dtype);
        let (axis, small) = (self.rng.usize(..rank.max(1)), self.rng.usize(1..5));
        let edited = |at: &[usize], index: usize| [&at[..axis], &[index], &at[axis + 1..]].concat();
        Some(match self.rng.usize(..22) {
            0..5 => {
                let (op, y) =
                    (self.rng.choice([Add, Add, Sub, Mul, Min, Max])?, self.partner(shape));
                if self.rng.bool() { self.binary(op, x, &y) } else { self.binary(op, &y, x) }
            }
            5 => self.node(UnaryOp::Relu, &[x], |at| x.at(at).max(0.0)),
            6 if self.is_exact => {
                let (op, [y, z]) =
                    (self.rng.choice([Less, Equal])?, [(); 2].map(|()| self.partner(shape)));
                let test = self.binary(op, x, &y);
                self.node(Op::where_(), &[&test, &z, x], |at| {
                    if test.at(at) == 1.0 { z.at(at) } else { x.at(at) }
                })
            }
            6 | 7 if !self.is_exact => {
                let function =
                    self.rng.choice([Activation::Gelu, Activation::Tanh, Activation::Silu])?;
                self.layer(nn::Operation::activation(function), &[x])
            }
            7 => {
                let through = self.rng.choice([DType::I8, DType::I64, DType::Bool, DType::F16])?;
                let stored = |x: f64| match through {
                    DType::I8 => x.clamp(-128.0, 127.0),
                    DType::Bool => (x != 0.0).into(),
                    _ => x,
                };
                let y = self.node(Op::cast(through), &[x], |at| stored(x.at(at)));
                self.node(Op::cast(dtype), &[&y], |at| y.at(at))
            }
            8 | 9 => {
                let mut axes = Vec::from_iter(0..rank);
                self.rng.shuffle(&mut axes);
                let source = |at: &[usize]| {
                    Vec::from_iter(
                        (0..rank).map(|own| at[axes.iter().position(|&a| a == own).unwrap()]),
                    )
                };
                let signed = Vec::from_iter(axes.iter().map(|&axis| axis as isize));
                self.node(Op::permute(&signed), &[x], |at| x.at(&source(at)))
            }
            10 | 11 => {
                let (mut left, mut extents) = (x.elements.len(), Vec::new());
                for _ in 0..self.rng.usize(..4) {
                    extents.push(
                        self.rng.choice(Vec::from_iter((1..=6).filter(|part| left % part == 0)))?,
                    );
                    left /= extents[extents.len() - 1];
                }
                extents.insert(self.rng.usize(..=extents.len()), left);
                Known {
                    elements: x.elements.clone(),
                    ..self.node(Op::reshape(&extents), &[x], |_| 0.0)
                }
            }
            12 => self.node(Op::broadcast(&[&[2], &shape[..]].concat()), &[x], |at| x.at(at)),
            _ if rank == 0 || x.elements.is_empty() => return None,
            13 => {
                let (start, step) =
                    (self.rng.usize(..shape[axis]), self.rng.choice([1_isize, 1, 2, -1])?);
                let room = if step > 0 { shape[axis] - start } else { start + 1 }
                    .div_ceil(step.unsigned_abs());
                let slice = Op::slice(axis as isize, start, room - self.rng.usize(..4) / 3, step);
                self.node(slice, &[x], |at| {
                    x.at(&edited(at, start.wrapping_add_signed(step * at[axis] as isize)))
                })
            }
            14 => {
                let (op, join): (_, fn(f64, f64) -> f64) = if self.rng.bool() {
                    (ReduceOp::Sum, |a, b| a + b)
                } else {
                    (ReduceOp::Max, f64::max)
                };
                let fold = |at: &[usize]| {
                    (0..shape[axis]).map(|index| x.at(&edited(at, index))).reduce(join).unwrap()
                };
                self.node(Op::reduce(op, &[axis as isize]), &[x], fold)
            }
            15 => {
                let y = self.leaf(&edited(shape, small));
                let y = self.node(UnaryOp::Neg, &[&y], |at| -y.at(at));
                self.layer(nn::Operation::concat(axis as isize), &[&y, x])
            }
            16 => {
                let w = self.leaf(&[small * 3, shape[rank - 1]]);
                self.layer(nn::Operation::linear(), &[x, &w])
            }
            17 => {
                let (w, product) =
                    (self.leaf(&[shape[rank - 1], small]), Operation::einsum("...k,kj->j..."));
                self.delegated(product.clone(), &[x, &w], |rig, inputs| {
                    product.run(rig.stream(), inputs).unwrap()
                })
            }
            18 => {
                let work = if self.rng.bool() {
                    array::Operation::sort()
                } else {
                    array::Operation::scan(ReduceOp::Sum)
                }
                .axis(axis as isize);
                self.delegated(work.clone(), &[x], |rig, inputs| {
                    work.run(rig.stream(), inputs).map(|[y]| y).unwrap()
                })
            }
            19 if !self.is_exact => self.layer(nn::Operation::softmax(axis as isize), &[x]),
            19 => self.layer(nn::Operation::pad(&[[1, 2]], PadMode::Constant), &[x]),
            _ if !(3..=5).contains(&rank) => return None,
            20 => self.layer(nn::Operation::max_pool(&[2]).padding(&[[1, 0]]), &[x]),
            _ => {
                let (groups, taps) = (
                    if self.rng.bool() { 1 } else { shape[1] },
                    vec![self.rng.usize(1..3); rank - 2],
                );
                let w = self.leaf(&[&[groups * small, shape[1] / groups], &taps[..]].concat());
                self.layer(nn::Operation::convolution().groups(groups).padding(&[[0, 1]]), &[x, &w])
            }
        })
    }
}

fn check(rig: &Rig, rng: Rng, is_exact: bool) {
    let (seed, bench) =
        (rng.get_seed(), Bench::new(if is_exact { DType::F32 } else { DType::F64 }));
    let mut growth =
        Growth { bench, rng, all: Vec::new(), is_exact, reference: Rig::reference().unwrap() };
    let shape = Vec::from_iter((0..growth.rng.usize(1..5)).map(|_| growth.rng.usize(1..7)));
    let first = growth.leaf(&shape);
    growth.all.push(first);
    for _ in 0..growth.rng.usize(3..25) {
        let newest = growth.all.len() - 1;
        let x = growth.all
            [if growth.rng.usize(..4) == 0 { growth.rng.usize(..=newest) } else { newest }]
        .clone();
        let is_small = |y: &Known| {
            y.elements.len() <= MOST_ELEMENTS && y.elements.iter().all(|x| x.abs() <= LARGEST)
        };
        let grown = growth.grow(&x).filter(is_small);
        growth.all.extend(grown);
    }
    let Growth { mut bench, mut rng, mut all, .. } = growth;
    let last = all.len() - 1;
    let mut positions = 0..;
    all.retain(|_| positions.next() == Some(last) || rng.usize(..8) == 0);
    all.iter().for_each(|output| bench.output(output.value));
    for fuses in [true, false].into_iter().take(if rig.is_emulated() { 1 } else { 2 }) {
        let (plan, outputs) = bench.run(rig, &Options::new().knob("wootz.fuse", fuses));
        for (output, known) in outputs.iter().zip(&all) {
            let padded = |values: &[f64]| [values, &[1.0]].concat();
            let tolerance = if is_exact { 0.0 } else { 1e-11 };
            assert_eq!(output.shape(), known.shape);
            assert_close(
                &padded(&output.reals()),
                &padded(&known.elements),
                tolerance,
                format_args!("seed {seed}, {plan}"),
            );
        }
    }
}

fn whole_numbers_give_equal_results(rig: &Rig) {
    rig.cases(8).for_each(|rng| check(rig, rng, true));
}

fn reals_stay_within_rounding(rig: &Rig) {
    rig.cases(3).for_each(|rng| check(rig, rng, false));
}
