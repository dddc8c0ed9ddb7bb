//! The linear-time checks accept the reference's results, and nothing else.

use wootz_core::{Arguments, Backend, DType, Executable, PlanOptions, Problem, Result, Stream};
use wootz_reference::Reference;
use wootz_reference::array::workload::{Trial, Workload};

/// A correct plan, after which one bit of an output is flipped.
struct Flipping<'a> {
    plan: &'a dyn Executable,
    output: usize,
}

impl Executable for Flipping<'_> {
    fn workspace_size(&self) -> usize {
        0
    }

    unsafe fn run(&self, stream: &Stream, arguments: &Arguments<'_>) -> Result<()> {
        // SAFETY: the caller's promise is passed on, and no output is empty.
        unsafe {
            self.plan.run(stream, arguments)?;
            *arguments.outputs[self.output] ^= 1;
        }
        Ok(())
    }

    fn explain(&self) -> String {
        "a planted fault".into()
    }
}

fn parse(text: &str) -> Result<Workload> {
    let words: Vec<_> = text.split(' ').collect();
    Workload::parse(words[0], &words[1..])
}

fn verify(text: &str, dtype: DType, with_faults: bool) {
    let workload = parse(text).unwrap();
    let problem = workload.problem(dtype).unwrap();
    let plan = Reference.plan(&Problem::Array(problem.clone()), &PlanOptions::default()).unwrap();
    let mut trial = Trial::new(&Reference, &workload, dtype).unwrap();
    for output in (0..problem.outputs().len()).filter(|_| with_faults) {
        // SAFETY: the reference planned this problem.
        let outcome = unsafe { trial.verify(&Flipping { plan: &*plan, output }) };
        assert!(outcome.is_err(), "{text} in {dtype}: a fault in output {output} passed");
    }
    // SAFETY: as above.
    unsafe { trial.verify(&*plan) }.unwrap();
}

#[test]
fn every_algorithm_across_chunks_and_with_no_items() {
    for algorithm in Workload::algorithms() {
        verify(&format!("{algorithm} n=140000"), DType::U32, false);
        for dtype in [DType::I8, DType::Bf16, DType::F32, DType::U64] {
            verify(&format!("{algorithm} n=1001"), dtype, true);
        }
        verify(
            &format!("{algorithm} n=0{}", if algorithm == "top-k" { " k=0" } else { "" }),
            DType::F64,
            false,
        );
    }
}

#[test]
fn rows_columns_and_segments() {
    for algorithm in [
        "reduce",
        "argmax",
        "scan",
        "sort distinct=9",
        "sort-by-key distinct=9",
        "argsort distinct=9",
        "top-k k=5 distinct=9",
    ] {
        for cut in ["row=30", "column=30", "segment=7", "segment=7 lengths=random"] {
            verify(&format!("{algorithm} n=900 {cut}"), DType::F32, !cut.contains("random"));
        }
        verify(&format!("{algorithm} n=140000 segment=100 lengths=mixed"), DType::I32, false);
    }
}

#[test]
fn bad_settings_are_named() {
    for (text, cause) in [
        ("shuffle n=4", "unknown algorithm \"shuffle\""),
        ("sort", "needs a number of items"),
        ("sort n=4 bins=2", "\"bins=2\" is no setting of sort"),
        ("sort n=4 n=5", "given twice"),
        ("sort n=2^64", "no whole number"),
        ("sort n=10 row=3", "sequences of 3"),
        ("sort n=10 row=0", "from 1 to 10"),
        ("sort n=10 lengths=mixed", "only with segment"),
        ("sort n=10 data=normal", "the choices are uniform"),
        ("top-k n=10 k=11", "k is 11"),
        ("scan n=2^62", "too many elements"),
        ("reduce n=4 into=i64", "f32 into i64"),
    ] {
        let error = parse(text).and_then(|workload| workload.problem(DType::F32)).unwrap_err();
        assert!(error.to_string().contains(cause), "{text}: {error}");
    }
}
