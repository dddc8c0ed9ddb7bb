//! The array algorithms in which no block waits for another: histograms, merges, sorts by a
//! comparator, searches, batched copies and for-each.

use fastrand::Rng;
use wootz_core::DType::*;
use wootz_core::array::{Algorithm, ArrayProblem, Bins, Order, Role, even_edge};
use wootz_core::{Backend, Error, PlanOptions, Problem};
use wootz_gpu::{EmulatorOptions, Gpu, KernelCache};
use wootz_reference::array::problems::*;
use wootz_reference::array::{self, Data, Distribution, Inputs, Lengths, cxx};

use crate::{in_parallel, skip};

fn emulator(turn: usize) -> Gpu {
    let options = EmulatorOptions {
        architecture: ["sm_90a", "gfx942"][turn % 2].into(),
        multiprocessors: 2,
        reversed: turn / 2 % 2 == 1,
        shuffled_starts: true,
        ..EmulatorOptions::default()
    };
    Gpu::emulated(options).unwrap()
}

/// Each method of counting and type of key, in rows that are long, short and interleaved.
fn histograms() -> Vec<ArrayProblem> {
    let rounded = |algorithm: &mut _, _: &mut _, _: &mut _| {
        *algorithm = Algorithm::Histogram { bins: Bins::Even(F16), closed: false };
    };
    vec![
        histogram(U32, 256, 50_001),
        histogram(F32, 100, Shape::rows(300, 21)),
        histogram(U8, 17, Shape::columns(5000, 3)),
        histogram(F64, 20_000, 30_000),
        histogram(I64, 300_000, 9000),
        histogram(I16, 40_000, 140_000),
        edited(&histogram(F16, 3000, 9000), rounded),
        histogram_by_edges(I64, U64, 50, Shape::columns(300, 40)),
        histogram_by_edges(I32, F32, 700, 9000),
    ]
}

fn comparisons() -> Vec<ArrayProblem> {
    let low_bits = cxx::BY_LOW_BITS.order();
    vec![
        merge(Order::DESCENDING, F32, Some(I16), [9000, 4001]),
        merge(Order::Natural { descending: false, bits: Some(3..9) }, I64, None, [100, 6000]),
        sort_pairs(low_bits.clone(), U32, (U8, 3), 20_000),
        argsort(low_bits.clone(), I16, Shape::segments(20_000, 40)),
        sort(cxx::BY_FIRST.order(), (F16, 3), Shape::columns(50, 130)),
        search(Order::ASCENDING, true, F32, Shape::rows(2, 30_000), 3000),
        search(low_bits, false, U8, Shape::rows(9, 70), 30),
    ]
}

fn copies() -> Vec<ArrayProblem> {
    vec![
        copy_buffers(300),
        copy_ranges(U32, 30_000, 200),
        scrambled(&mut Rng::with_seed(2), &copy_ranges((U16, 3), 9000, 70)),
        for_each(&cxx::KEEP_GREATER, Bf16, 9001),
        for_each(&cxx::NUMBER, I32, Shape::columns(37, 5)),
        for_each(&cxx::REVERSE, (U8, 3), 700),
    ]
}

fn every_kind() -> Vec<ArrayProblem> {
    [histograms(), comparisons(), copies()].concat()
}

fn check(gpu: &Gpu, problem: &ArrayProblem, seed: u64) {
    array::check(gpu, problem, &PlanOptions::default(), seed).unwrap();
    array::check_malformed(gpu, problem, &PlanOptions::default(), seed).unwrap();
}

fn random_problem(seed: u64, max_items: usize) -> ArrayProblem {
    use Kind::*;
    let kinds = [Histogram, Sort, Merge, Search, Histogram, CopyRanges, CopyBuffers, ForEach];
    let (kind, mut rng) = (kinds[seed as usize % kinds.len()], Rng::with_seed(seed));
    let limits = Limits { max_items, cxx: true, ..Limits::default() };
    std::iter::repeat_with(|| random(&mut rng, kind, &limits))
        .find(|problem| kind != Sort || problem.algorithm().source().is_some())
        .unwrap()
}

#[test]
fn every_kind_matches_the_reference() {
    in_parallel(&Vec::from_iter(every_kind().into_iter().enumerate()), |(index, problem)| {
        for turn in [*index, index + 2] {
            check(&emulator(turn), problem, turn as u64);
        }
    });
}

#[test]
fn random_problems_match_the_reference() {
    in_parallel(&Vec::from_iter(0..8), |&seed| {
        check(&emulator(seed as usize / 3), &random_problem(seed, 20_000), seed);
    });
}

#[test]
fn samples_on_an_edge_land_in_the_bin_above() {
    let (gpu, problem) = (emulator(0), histogram(U32, 126, 9000));
    let mut inputs = Inputs::new(&problem, &Data { bounds: Some([0.0, 126.0]), ..Data::new(1) });
    inputs.set(Role::Values, &Vec::from_iter((0..9000_u32).map(|i| i % 150)));
    let counts = array::run(&gpu, &problem, &inputs).unwrap().get::<i64>(Role::Count);
    assert_eq!(counts, [vec![60; 125], vec![120]].concat());
}

#[test]
fn samples_beside_an_edge_are_not_left_to_a_guess() {
    // By a table, and from the edges themselves.
    for (bins, edges) in [(999, F64), (30_000, F64), (30_000, F32)] {
        let problem = edited(&histogram(F64, bins, 30_000), |algorithm, _, _| {
            *algorithm = Algorithm::Histogram { bins: Bins::Even(edges), closed: true };
        });
        let (low, high) = (-0.3, 77.7);
        let mut inputs = Inputs::new(&problem, &Data { bounds: Some([low, high]), ..Data::new(1) });
        let edges = (0..10_000).map(|i| even_edge(low, high, bins, 3 * i % (bins + 1), edges));
        let samples = edges.flat_map(|edge| [edge.next_down(), edge, edge.next_up()]);
        inputs.set(Role::Values, &Vec::from_iter(samples));
        array::run(&emulator(0), &problem, &inputs).unwrap();
    }
}

#[test]
fn more_rows_than_a_launch_has_bounds_for_keep_their_own() {
    let problem = &histograms()[1];
    let mut inputs = Inputs::new(problem, &Data::new(1));
    let bounds = |row| [(f64::from(row) / 200.0 - 1.0).into(), 1.into()];
    inputs.scalars = (0..300).flat_map(bounds).collect();
    array::run(&emulator(1), problem, &inputs).unwrap();
}

#[test]
fn short_and_long_segments_sort_side_by_side() {
    for lengths in [Lengths::Cycle(vec![3, 0, 9000, 40]), Lengths::Around(500)] {
        let data = Data { lengths, distribution: Distribution::Reversed, ..Data::new(1) };
        array::check_with(&emulator(3), &comparisons()[3], &PlanOptions::default(), &data).unwrap();
    }
}

/// Plans with a vendor's compiler, unless there is none.
pub fn with_compiler(architecture: &str, work: impl FnOnce(&Gpu)) {
    let folder = tempfile::tempdir().unwrap();
    let gpu = Gpu::offline_with_cache(architecture, KernelCache::in_folder(folder.path())).unwrap();
    match gpu.check_compiler() {
        Ok(()) => work(&gpu),
        Err(reason) => skip(&format!("compiling for {architecture}"), reason),
    }
}

fn plan(gpu: &Gpu, problem: &ArrayProblem) -> Result<(), Error> {
    gpu.plan(&Problem::Array(problem.clone()), &PlanOptions::default()).map(drop)
}

#[test]
fn the_vendors_compile_every_file() {
    let (histograms, comparisons, copies) = (histograms(), comparisons(), copies());
    let problems =
        [&histograms[0], &comparisons[0], &comparisons[3], &comparisons[5], &copies[0], &copies[3]];
    for architecture in ["sm_75", "gfx942"] {
        with_compiler(architecture, |gpu| in_parallel(&problems, |one| plan(gpu, one).unwrap()));
    }
}

#[test]
fn a_mistake_in_the_users_text_is_an_error_that_points_at_it() {
    let with_body = |body: &str| {
        edited(&for_each(&cxx::COPY, F32, 9), |algorithm, _, _| {
            *algorithm = Algorithm::ForEach { body: body.into(), update: false };
        })
    };
    for architecture in ["sm_90a", "gfx942"] {
        with_compiler(architecture, |gpu| {
            let error = plan(gpu, &with_body("x = a;\nx += misspelt;")).unwrap_err();
            let Error::Compile { log, .. } = error else { panic!("{error}") };
            let names_line = log.contains("your code(2)") || log.contains("your code:2");
            assert!(names_line && log.contains("misspelt"), "{log}");
        });
    }
    let error = plan(&emulator(0), &with_body("x = a;\0")).unwrap_err();
    assert!(error.to_string().contains("NUL"), "{error}");
}

/// In several tests, since a process compiles one kernel at a time.
mod card {
    use super::*;
    use crate::card::card;

    fn check_all(problems: impl IntoIterator<Item = ArrayProblem>) {
        let Some(gpu) = card("blockwise algorithms on a card") else { return };
        in_parallel(&Vec::from_iter(problems), |problem| check(&gpu, problem, 1));
    }

    #[test]
    fn histograms_and_copies_match_the_reference() {
        check_all([histograms(), copies()].concat());
    }

    #[test]
    fn comparisons_match_the_reference() {
        check_all(comparisons());
    }

    #[test]
    fn random_problems_match_the_reference() {
        check_all((1000..1012).map(|seed| random_problem(seed, 500_000)));
    }

    #[test]
    fn more_random_problems_match_the_reference() {
        check_all((1012..1024).map(|seed| random_problem(seed, 500_000)));
    }
}
