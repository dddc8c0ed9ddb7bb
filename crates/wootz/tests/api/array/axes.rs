//! Any axis of any layout, or the whole array, against loops over the rows.

use wootz::DType::I32;
use wootz::ReduceOp::Sum;
use wootz::array::{Operation, Side};

use crate::support::{Array, Rig};

on_every_device!(rows_lie_along_any_axis);

type Naive = fn(Vec<f64>) -> Vec<f64>;

fn operations() -> [(Operation, Naive); 5] {
    [
        (Operation::sort(), |mut row| {
            row.sort_by(f64::total_cmp);
            row
        }),
        (Operation::scan(Sum), |row| (1..=row.len()).map(|end| row[..end].iter().sum()).collect()),
        (Operation::reduce(Sum), |row| vec![row.iter().sum()]),
        (Operation::argmax(), |row| {
            vec![(0..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best })
                as f64]
        }),
        (Operation::adjacent_difference(Side::Left), |row| {
            (0..row.len()).map(|at| row[at] - if at > 0 { row[at - 1] } else { 0.0 }).collect()
        }),
    ]
}

fn rows_lie_along_any_axis(rig: &Rig) {
    for (case, mut rng) in rig.cases(5).enumerate() {
        let shape: Vec<_> = (0..rng.usize(1..=4)).map(|_| rng.usize(1..6)).collect();
        let x = Array::small_integers(&mut rng, I32, &shape).scattered(&mut rng);
        let (mut operation, naive) = operations().into_iter().cycle().nth(case % 5).unwrap();
        let values = x.reals();
        let (mut len, mut inner) = (values.len(), 1);
        if let Some(axis) = Some(rng.usize(..=shape.len())).filter(|&axis| axis < shape.len()) {
            operation = operation.axis(axis as isize - rng.isize(0..=1) * shape.len() as isize);
            (len, inner) = (shape[axis], shape[axis + 1..].iter().product());
        }
        let mut expected = Vec::new();
        for block in values.chunks(len * inner) {
            let row = |at: usize| naive(block[at..].iter().step_by(inner).copied().collect());
            let rows: Vec<_> = (0..inner).map(row).collect();
            expected.extend((0..rows[0].len()).flat_map(|at| rows.iter().map(move |row| row[at])));
        }
        let [result] = rig.compute(operation.clone(), &[&x.upload(rig.stream())]);
        assert_eq!(Array::download(&result).reals(), expected, "{operation:?} on {}", x.layout);
    }
}
