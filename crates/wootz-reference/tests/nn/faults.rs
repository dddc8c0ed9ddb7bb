//! Verification catches planted faults, in small problems and in timed ones.

use wootz_core::DType::{Bf16, F32};
use wootz_core::nn::{Direction, NnProblem};
use wootz_core::{Arguments, Backend, PlanOptions};
use wootz_reference::Reference;
use wootz_reference::nn::problems::{self, Conv, Format, Heads};
use wootz_reference::nn::{self, check};
use wootz_reference::workload::{Trial, Workload};

use crate::faulty::{Fault, Faulty, WORKSPACE, floats};

/// The length of the first input and output of every problem here.
const LEN: usize = 64;

fn convolution() -> NnProblem {
    Conv::new(1, 4, 4, &[4, 4], &[3, 3]).padding(1).problem(
        Direction::Forward,
        F32,
        Format::ChannelsLast,
    )
}

fn output<'a>(arguments: &Arguments<'_>) -> &'a mut [f32] {
    floats(arguments.outputs[0], 0, LEN)
}

#[track_caller]
fn assert_caught(problem: &NnProblem, expected: &str, fault: Fault) {
    let failure =
        check(&Faulty(fault), problem, &PlanOptions::default(), 1).unwrap_err().to_string();
    assert!(failure.contains(expected), "{failure}");
}

#[test]
fn a_convolution_of_integers_must_be_equal() {
    assert_caught(&convolution(), "must be exactly", |arguments, run| {
        run(arguments);
        output(arguments)[9] = output(arguments)[9].next_up();
    });
}

#[test]
fn a_small_error_is_outside_every_bound() {
    let forward = [
        Heads::new([1, 1, 8, 20], 8).problem(F32),
        problems::layer_norm(F32, 2, 32),
        problems::softmax(F32, &[2, 32], 1, false),
    ];
    for problem in forward.iter().flat_map(|forward| [forward.clone(), problems::gradient(forward)])
    {
        assert_caught(&problem, "must be within", |arguments, run| {
            run(arguments);
            output(arguments).iter_mut().for_each(|y| *y *= 1.0005);
        });
    }
}

#[test]
fn a_variance_from_the_mean_square_is_unstable() {
    assert_caught(&problems::layer_norm(F32, 1, LEN), "of the variance", |arguments, run| {
        run(arguments);
        let mean = |power| {
            floats(arguments.inputs[0], 0, LEN).iter().map(|x| x.powi(power)).sum::<f32>()
                / LEN as f32
        };
        floats(arguments.outputs[2], 0, 1)[0] = mean(2) - mean(1).powi(2);
    });
}

#[test]
fn special_values_must_come_out_as_they_are_promised() {
    assert_caught(
        &problems::softmax(F32, &[8, 8], 1, false),
        "must be exactly NaN",
        |arguments, run| {
            run(arguments);
            output(arguments).iter_mut().for_each(|y| *y = y.max(0.0));
        },
    );
}

#[test]
fn stray_and_missing_writes() {
    assert_caught(&convolution(), "outside the output", |arguments, run| {
        run(arguments);
        floats(arguments.outputs[0], LEN as isize, 1)[0] = 0.0;
    });
    assert_caught(&convolution(), "outside the workspace", |arguments, run| {
        run(arguments);
        floats(arguments.workspace, WORKSPACE as isize / 4, 1)[0] = 0.0;
    });
    assert_caught(&convolution(), "of the input, was written", |arguments, run| {
        run(arguments);
        floats(arguments.inputs[0], 5, 1)[0] += 1.0;
    });
    assert_caught(&convolution(), "is NaN", |arguments, run| {
        let before = output(arguments)[63];
        run(arguments);
        output(arguments)[63] = before;
    });
}

#[test]
fn clearing_the_output_first_fails_in_place() {
    assert_caught(&problems::dropout(F32, &[LEN]), "in place", |arguments, run| {
        output(arguments).fill(0.0);
        run(arguments);
    });
}

fn trial(
    backend: &dyn Backend,
    layer: &str,
    settings: &str,
    dtype: wootz_core::DType,
) -> Result<(), String> {
    let workload = Workload::parse(layer, &Vec::from_iter(settings.split(',')))
        .map_err(|error| error.to_string())?;
    let plan = backend.plan(&workload.problem(dtype).unwrap(), &PlanOptions::default()).unwrap();
    let mut trial = Trial::new(backend, &workload, dtype).unwrap();
    // SAFETY: this back end has just planned this problem.
    unsafe {
        trial.time(&*plan, 2).unwrap();
        trial.verify(&*plan).map_err(|failure| failure.to_string())
    }
}

#[test]
fn every_workload_passes_on_the_reference() {
    for layer in nn::Workload::layers() {
        let (settings, passes): (_, &[_]) = match layer {
            "convolution" => {
                ("c=4,k=6,size=5,kernel=3,groups=2", &["forward,packed=yes", "data", "weights"])
            }
            "attention" => {
                ("heads=2,kv-heads=1,queries=9,width=4,causal=yes", &["forward", "backward"])
            }
            "max-pool" | "average-pool" => ("c=3,size=6,kernel=2,axes=3", &["forward", "backward"]),
            "batch-norm" | "group-norm" => {
                ("c=4,size=3,layout=channels-first", &["forward", "backward"])
            }
            _ => ("c=10", &["forward", "backward"]),
        };
        for pass in passes {
            trial(&Reference, layer, &format!("n=2,{settings},pass={pass}"), Bf16).unwrap();
        }
    }
}

#[test]
fn a_trial_finds_faults_and_refuses_bad_settings() {
    let faulty = Faulty(|arguments, run| {
        run(arguments);
        output(arguments)[63] += 1e-3;
    });
    for (layer, settings, expected) in [
        ("softmax", "n=2,c=32", "element [1, 31] of the output"),
        ("softmax", "n=2", "softmax needs c"),
        ("group-norm", "c=6,size=2,groups=4", "4 groups cannot share"),
        ("convolution", "c=1,k=1,size=2,kernel=3", "reaches past"),
        ("convolution", "n=2^28,c=2^28,k=1,size=2^28,kernel=1", "too many elements"),
        ("max-pool", "c=1,size=2^28,axes=1,kernel=2", "too many taps"),
        ("attention", "heads=3,kv-heads=2,queries=1,width=1", "cannot share"),
    ] {
        let message = trial(&faulty, layer, settings, F32).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
}
