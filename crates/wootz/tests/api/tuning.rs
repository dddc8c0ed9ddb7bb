//! Tuning, and the file that keeps its winners.

use std::fs;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use fastrand::Rng;
use wootz::DType::F32;
use wootz::{CpuOptions, DType, Device, Operation, Precision, Result, Spec};
use wootz_core::{
    Arguments, Backend, Buffer, DeviceInfo, Executable, PlanOptions, Problem, Roofline, Stream,
    Transfer,
};
use wootz_reference::Reference;

use crate::support::{self, Array, Rig, assert_refused};

on_every_device!(a_tuned_plan_is_right);

fn a_tuned_plan_is_right(rig: &Rig) {
    let folder = tempfile::tempdir().unwrap();
    let rng = &mut Rng::with_seed(1);
    let inputs = [[24, 3, 40], [40, 2, 16]].map(|shape| Array::small_integers(rng, F32, &shape));
    let exact = support::einsum("abk,kcd->dbca", &inputs);
    let operation = Operation::einsum("abk,kcd->dbca").tuning_file(folder.path().join("winners"));
    let [tuned, following] = [operation.clone().tune(true), operation].map(|operation| {
        rig.run(&operation, &inputs).assert_is(&exact, &operation);
        operation.plan(&rig.device, &inputs.each_ref().map(Array::spec)).unwrap().to_string()
    });
    assert_eq!(tuned, following);
}

#[test]
fn a_winner_holds_for_any_thread_count() {
    let folder = tempfile::tempdir().unwrap();
    for subscripts in ["ik,kj->ij", "ij->ji", "ij->j"] {
        let inputs: Vec<_> =
            subscripts.split(',').map(|_| Spec::new(F32, &[500, 500]).unwrap()).collect();
        let operation = Operation::einsum(subscripts).tuning_file(folder.path().join("winners"));
        let [tuned, following] = [(1, true), (3, false)].map(|(threads, tune)| {
            let device = Device::cpu_with(CpuOptions::new().threads(threads)).unwrap();
            let plan = operation.clone().tune(tune).plan(&device, &inputs).unwrap().to_string();
            plan.split_once("tuned:").map(|(_, winner)| winner.to_owned())
        });
        assert_eq!(tuned, following, "{subscripts}");
    }
}

/// A device whose candidates are named after the microseconds that they claim to take.
struct Racetrack {
    candidates: Vec<usize>,
    clock: Arc<AtomicUsize>,
}

struct Runner {
    microseconds: usize,
    rivals: usize,
    clock: Arc<AtomicUsize>,
}

impl Backend for Racetrack {
    fn describe(&self) -> &DeviceInfo {
        Reference.describe()
    }

    fn allocate(&self, stream: &Stream, bytes: usize) -> Result<Buffer> {
        Reference.allocate(stream, bytes)
    }

    unsafe fn copy(
        &self,
        _: &Stream,
        _: Transfer,
        _: *const u8,
        _: *mut u8,
        _: usize,
    ) -> Result<()> {
        unreachable!("planning copies nothing on the host")
    }

    fn time(&self, _: &Stream, work: &mut dyn FnMut() -> Result<()>) -> Result<Duration> {
        let start = self.clock.load(Relaxed);
        work().map(|()| Duration::from_micros((self.clock.load(Relaxed) - start) as u64))
    }

    fn measure_roofline(&self, dtype: DType, precision: Precision) -> Result<Roofline> {
        Reference.measure_roofline(dtype, precision)
    }

    fn plan(&self, _: &Problem, options: &PlanOptions) -> Result<Box<dyn Executable>> {
        let rivals = self.candidates.len();
        let microseconds = self.candidates[options.candidate.min(rivals - 1)];
        Ok(Box::new(Runner { microseconds, rivals, clock: self.clock.clone() }))
    }
}

impl Executable for Runner {
    fn workspace_size(&self) -> usize {
        0
    }

    unsafe fn run(&self, _: &Stream, _: &Arguments<'_>) -> Result<()> {
        self.clock.fetch_add(self.microseconds, Relaxed);
        Ok(())
    }

    fn explain(&self) -> String {
        format!("takes\t<{}>\nmicroseconds", self.microseconds)
    }

    fn candidate_count(&self) -> usize {
        self.rivals
    }
}

/// The candidate that a fresh device chooses for a vector of `extent`, and whether any was timed.
fn choose(operation: &Operation, extent: usize, candidates: &[usize]) -> Result<(usize, bool)> {
    let clock = Arc::<AtomicUsize>::default();
    let track = Racetrack { candidates: candidates.into(), clock: clock.clone() };
    let device = Device::from_backend(Arc::new(track));
    let plan = operation.plan(&device, &[Spec::new(F32, &[extent])?])?.to_string();
    Ok((plan.split(['<', '>']).nth(2).unwrap().parse().unwrap(), clock.load(Relaxed) > 0))
}

fn sum(file: &Path) -> Operation {
    Operation::einsum("i->").tuning_file(file)
}

#[test]
fn the_winner_is_stored_by_name_and_raced_for_once() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("new/winners.tsv");
    let (plain, tuned) = (sum(file), sum(file).tune(true));
    assert_eq!(choose(&plain, 8, &[30, 20, 10]).unwrap(), (30, false));
    assert!(!file.exists());
    assert_eq!(choose(&tuned, 8, &[30, 20, 10]).unwrap(), (10, true));
    assert_eq!(choose(&tuned, 8, &[30, 20, 10]).unwrap(), (10, false));

    let other_letters = Operation::einsum("z->").tuning_file(file);
    assert_eq!(choose(&other_letters, 8, &[30, 20, 10]).unwrap(), (10, false));
    assert_eq!(choose(&plain, 9, &[30, 20, 10]).unwrap(), (30, false), "another problem");
    assert_eq!(choose(&plain, 8, &[30, 10, 20]).unwrap(), (10, false), "another order");
    assert_eq!(choose(&plain, 8, &[30, 20]).unwrap(), (30, false), "the winner is gone");
    assert_eq!(choose(&tuned, 8, &[30, 20]).unwrap(), (20, true));
    assert_eq!(choose(&sum(file).retune(), 8, &[30, 20, 5]).unwrap(), (5, true));
    assert_eq!(choose(&plain, 8, &[30, 20, 10, 5]).unwrap(), (5, false), "the last line counts");
    assert_eq!(choose(&tuned, 7, &[1000, 999]).unwrap(), (1000, true), "a win within the noise");
}

#[test]
fn a_damaged_or_foreign_line_is_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("winners.tsv");
    choose(&sum(file).tune(true), 8, &[30, 10]).unwrap();
    let line = fs::read_to_string(file).unwrap();
    let cuts = (0..line.len() - 1).map(|length| line[..length].to_owned());
    let edits = [("tuning-1", "tuning-2"), ("reference", "other chip"), ("<10>", "<\0>")];
    for damaged in cuts.chain(edits.map(|(from, to)| line.replace(from, to))) {
        fs::write(file, &damaged).unwrap();
        assert_eq!(choose(&sum(file), 8, &[30, 10]).unwrap(), (30, false), "{damaged}");
        assert_eq!(choose(&sum(file).tune(true), 8, &[30, 10]).unwrap(), (10, true), "{damaged}");
        assert_eq!(choose(&sum(file), 8, &[30, 10]).unwrap(), (10, false), "{damaged}");
    }
    for harmless in
        [format!("\u{feff}{}", line.replace('\n', "\r\n")), line.replace("\t1\n", "\t99\n")]
    {
        fs::write(file, [harmless.as_bytes(), b"\xff\xfe notes"].concat()).unwrap();
        assert_eq!(choose(&sum(file), 8, &[30, 10]).unwrap(), (10, false), "{harmless}");
    }
}

/// Problems with each kind of formula, and every type and precision that format 1 began with.
fn sampled_problems() -> Vec<(Operation, Vec<Spec>)> {
    use wootz::{BinaryOp, Layout, ReduceOp, UnaryOp};
    let matrix = |dtype| Spec::new(dtype, &[3, 3]).unwrap();
    let matrices = |count| vec![matrix(F32); count];
    let strided = Spec::strided(F32, Layout::new(&[3, 3], &[-1, 4]).unwrap());
    let product = || Operation::einsum("ik,kj->ij");
    let mut problems = vec![
        (product().map_input(1, UnaryOp::Exp).with_addend(), matrices(3)),
        (product().workspace_limit(4096), vec![strided, matrix(F32)]),
        (Operation::elementwise(&[BinaryOp::Add, BinaryOp::Max], "ij,ji,ij->ij"), matrices(3)),
    ];
    for name in "full f64 f32 tf32 tf32x3 f16 bf16".split(' ') {
        problems.push((product().precision(name.parse().unwrap()), matrices(2)));
    }
    for op in [ReduceOp::Sum, ReduceOp::Mean, ReduceOp::Prod, ReduceOp::Min, ReduceOp::Max] {
        problems.push((Operation::reduce(op, "ij->j"), matrices(1)));
    }
    for name in "bool u8 i8 u16 i16 u32 i32 u64 i64 f16 bf16 f32 f64 c64 c128".split(' ') {
        problems.push((Operation::einsum("ij->ji"), vec![matrix(name.parse().unwrap())]));
    }
    problems
}

/// A key is made of how layouts, formulas and precisions print, so this guards those spellings.
#[test]
fn every_winner_in_a_file_of_the_first_format_is_found() {
    let sample = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/api/tuning_1.tsv");
    let track = Racetrack { candidates: vec![30, 10], clock: Arc::default() };
    let (device, problems) = (Device::from_backend(Arc::new(track)), sampled_problems());
    for (operation, inputs) in &problems {
        let plan = operation.clone().tuning_file(&sample).plan(&device, inputs).unwrap();
        assert!(plan.to_string().contains("<10>"), "users' files no longer serve {plan}");
    }
    assert_eq!(fs::read_to_string(sample).unwrap().lines().count(), problems.len());
}

#[test]
fn a_file_of_another_kind_is_not_written_to() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("thesis.tex");
    fs::write(file, "precious").unwrap();
    assert_refused(choose(&sum(file).tune(true), 8, &[30, 10]), "is not a tuning file");
    assert_eq!(fs::read(file).unwrap(), b"precious");
    assert!(matches!(choose(&sum(folder.path()), 8, &[30, 10]), Err(wootz::Error::Io { .. })));
}

#[test]
fn writers_at_the_same_time_keep_each_others_winners() {
    let folder = tempfile::tempdir().unwrap();
    let file = &folder.path().join("winners.tsv");
    std::thread::scope(|scope| {
        for first in 0..8 {
            let tune =
                |extent| assert!(choose(&sum(file).tune(true), extent, &[30, 10]).unwrap().1);
            scope.spawn(move || (first..200).step_by(8).for_each(tune));
        }
    });
    for extent in 0..200 {
        assert_eq!(choose(&sum(file), extent, &[30, 10]).unwrap(), (10, false), "{extent}");
    }
}
