//! Sorting in the natural order, and top-k.

use wootz_core::DType::*;
use wootz_core::array::{ArrayProblem, Order};
use wootz_core::{Backend, Error, PlanOptions, Problem};
use wootz_gpu::{EmulatorOptions, Gpu};
use wootz_reference::array::problems::{self, Kind, Limits, Shape};
use wootz_reference::array::{self, Data, Distribution, Lengths};

use crate::{card::card, in_parallel, skip};

const UP: Order = Order::ASCENDING;
const DOWN: Order = Order::DESCENDING;

fn bits(descending: bool, bits: std::ops::Range<u32>) -> Order {
    Order::Natural { descending, bits: Some(bits) }
}

/// One problem for each path, with a word of its plan that shows that it took that path.
fn paths() -> Vec<(ArrayProblem, &'static str)> {
    vec![
        (problems::sort(UP, I32, Shape::rows(300, 20)), "networks"),
        (problems::sort(DOWN, F32, Shape::rows(3, 2500)), "networks"),
        (problems::argsort(UP, F64, Shape::columns(90, 70)), "networks"),
        (
            problems::sort_pairs(bits(true, 3..14), Bf16, (U16, 3), Shape::columns(600, 9)),
            "transposed",
        ),
        (problems::sort(UP, F32, 70_000), "4 radix"),
        (problems::sort(DOWN, I32, Shape::rows(9, 17_000)), "4 radix"),
        (problems::sort_pairs(bits(false, 5..23), U32, U32, Shape::columns(9000, 3)), "3 radix"),
        (problems::sort_pairs(UP, I8, (U32, 3), 20_000), "1 radix"),
        (problems::argsort(DOWN, F16, Shape::segments(150_000, 40)), "2 radix"),
        (problems::top_k(50, true, F32, Shape::rows(50, 70)), "networks"),
        (problems::top_k(7, true, F32, Shape::rows(2, 70_001)), "2 levels"),
        (problems::top_k(3, false, I16, Shape::segments(60_000, 25)), "2 levels"),
        (problems::top_k(2500, false, F32, 50_000), "blocks select"),
        (problems::top_k(5, false, I64, Shape::rows(50, 70)), "picks"),
        (problems::sort_pairs(UP, U8, (U16, 3), 20_000), "1 radix"),
    ]
}

#[test]
fn every_path_matches_the_reference_in_the_emulator() {
    let wide =
        EmulatorOptions { warp_size: Some(64), reversed: true, ..EmulatorOptions::default() };
    let busy = EmulatorOptions { blocks_in_flight: 12, ..EmulatorOptions::default() };
    in_parallel(&paths(), |(problem, word)| {
        for (seed, options, distribution) in [
            (1, &busy, Distribution::Special),
            (2, &wide, Distribution::Uniform),
            (3, &busy, Distribution::Few(3)),
        ] {
            let (gpu, plan) = (Gpu::emulated(options.clone()).unwrap(), PlanOptions::default());
            let name = &gpu.candidate_names(&Problem::Array(problem.clone()), &plan)[0];
            assert!(name.contains(word), "{problem}: {name}");
            array::check_with(&gpu, problem, &plan, &Data { distribution, ..Data::new(seed) })
                .unwrap();
        }
    });
}

#[test]
fn malformed_segments_stay_inside_the_operands() {
    let gpu = Gpu::emulated(EmulatorOptions::default()).unwrap();
    for (problem, _) in paths().iter().filter(|(problem, _)| problem.segments().is_some()) {
        array::check_malformed(&gpu, problem, &PlanOptions::default(), 1).unwrap();
    }
}

#[test]
fn every_path_compiles_for_both_vendors() {
    let paths = paths();
    // Segments take every kernel of the sort.
    let chosen = [&paths[2], &paths[8], &paths[11], &paths[12], &paths[14]];
    in_parallel(&["sm_75", "sm_90a", "gfx942", "gfx1100"], |architecture| {
        let gpu = Gpu::offline(architecture).unwrap();
        for (problem, _) in chosen {
            match gpu.plan(&Problem::Array(problem.clone()), &PlanOptions::default()) {
                Err(Error::Unavailable(reason)) => return skip(architecture, reason),
                plan => assert!(plan.unwrap().workspace_size() <= problem.workspace_limit()),
            }
        }
    });
}

#[test]
fn every_path_matches_the_reference_on_a_card() {
    let Some(gpu) = card("sorting on a card") else { return };
    in_parallel(&paths(), |(problem, _)| {
        array::check(&gpu, problem, &PlanOptions::default(), 1).unwrap()
    });
}

fn check_random(kind: Kind, seeds: std::ops::Range<u64>) {
    let Some(gpu) = card("random sorts on a card") else { return };
    in_parallel(&Vec::from_iter(seeds), |&seed| {
        let limits = Limits { max_items: 300_000, cxx: false, ..Limits::default() };
        let problem = problems::random(&mut fastrand::Rng::with_seed(seed), kind, &limits);
        array::check(&gpu, &problem, &PlanOptions::default(), seed).unwrap();
    });
}

#[test]
fn random_sorts_match_the_reference_on_a_card() {
    check_random(Kind::Sort, 0..16);
}

#[test]
fn random_top_ks_match_the_reference_on_a_card() {
    check_random(Kind::TopK, 0..16);
}

#[test]
fn sorts_that_fill_a_card_match_the_reference() {
    let Some(gpu) = card("large sorts on a card") else { return };
    let (len, mixed) = (3_000_003, Lengths::Mixed);
    in_parallel(
        &[
            (problems::sort(UP, F32, len), mixed.clone()),
            (problems::sort(DOWN, U8, len), mixed.clone()),
            (problems::argsort(UP, I64, len), mixed.clone()),
            (problems::sort_pairs(UP, U32, U32, Shape::segments(len, 3000)), mixed.clone()),
            (problems::sort(UP, U32, Shape::segments(len, 200)), Lengths::Around(25_000)),
            (problems::top_k(100, true, F32, len), mixed.clone()),
            (problems::top_k(300_000, true, F64, len), mixed),
        ],
        |(problem, lengths)| {
            for distribution in [Distribution::Uniform, Distribution::Special] {
                let data = Data { distribution, lengths: lengths.clone(), ..Data::new(1) };
                array::check_with(&gpu, problem, &PlanOptions::default(), &data).unwrap();
            }
        },
    );
}

#[test]
fn plans_keep_to_the_workspace_limit() {
    let (mut rng, mut over) = (fastrand::Rng::with_seed(1), Vec::new());
    for architecture in ["sm_75", "sm_90a", "gfx942", "gfx1100"] {
        let gpu = Gpu::offline(architecture).unwrap();
        for _ in 0..2000 {
            let (len, count) =
                (rng.usize(1..1 << 29) >> rng.u32(..20), rng.usize(1..1 << 20) >> rng.u32(..20));
            let (len, count, key) =
                (len.max(1), count.max(1), rng.choice([U8, F16, U32, F64]).unwrap());
            let shapes = [
                len.into(),
                Shape::rows(count, len.div_ceil(count)),
                Shape::columns(len.div_ceil(count), count),
                Shape::segments(len, count),
            ];
            let shape = rng.choice(shapes).unwrap();
            let problem = match rng.u8(..4) {
                0 => problems::sort(UP, key, shape),
                1 => problems::argsort(UP, key, shape),
                2 => problems::sort_pairs(UP, key, rng.choice([U8, U32, C128]).unwrap(), shape),
                _ => problems::top_k(rng.usize(..=len / count) >> rng.u32(..12), true, key, shape),
            };
            let (taken, limit) =
                (gpu.array_workspace(&problem).unwrap(), problem.workspace_limit());
            if taken > limit {
                let outputs: Vec<_> = problem
                    .outputs()
                    .iter()
                    .map(|output| (output.role, output.dtype, output.len, output.step))
                    .collect();
                over.push(format!(
                    "{architecture}: {problem} into {outputs:?} takes {taken} bytes of {limit}"
                ));
            }
        }
    }
    assert!(over.is_empty(), "{} plans:\n{}", over.len(), over.join("\n"));
}
