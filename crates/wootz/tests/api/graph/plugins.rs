//! The example plugin, and spoilt copies of it.

use std::process::Command;

use tempfile::TempDir;
use wootz::BinaryOp::Add;
use wootz::DType::F32;
use wootz::UnaryOp::{Abs, Exp, Neg, Relu};
use wootz::graph::{Options, PLUGIN_HEADER, engines};

use super::Bench;
use crate::support::{Array, Rig, assert_refused, skip, views};

const EXAMPLE: &str = include_str!("../../../../../examples/plugin/chains.c");

/// A folder with the example, after these replacements in its text. None if there is no compiler.
fn built(edits: &[(&str, &str)]) -> Option<(TempDir, Options)> {
    let folder = tempfile::tempdir().unwrap();
    let source = edits.iter().fold(EXAMPLE.to_owned(), |text, (from, to)| {
        assert!(text.contains(from), "{from}");
        text.replace(from, to)
    });
    std::fs::write(folder.path().join("chains.c"), source).unwrap();
    std::fs::write(folder.path().join("wootz_plugin.h"), PLUGIN_HEADER).unwrap();
    let library = format!("chains.{}", std::env::consts::DLL_EXTENSION);
    let mut command = Command::new("cc");
    command.args(["-std=c99", "-shared", "-fPIC", "chains.c", "-o", &library]).current_dir(&folder);
    let output =
        command.output().inspect_err(|error| skip(format!("it needs cc: {error}"))).ok()?;
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let options = Options::new().plugin_folder(folder.path());
    Some((folder, options))
}

/// Two chains, of which the second has a value that is wanted outside it.
fn chains() -> Bench {
    let mut b = Bench::new(F32);
    let x = b.input(&[3, 7]);
    let x = b.apply(wootz::graph::Op::permute(&[1, 0]), &[x]);
    let first = [Neg, Relu, Neg, Exp].into_iter().fold(x, |x, op| b.apply(op, &[x]));
    let middle = b.apply(Neg, &[first]);
    let last = b.apply(Abs, &[middle]);
    let y = b.apply(Add, &[middle, last]);
    let y = b.apply(Add, &[y, first]);
    b.output(y);
    b
}

/// How many kernels are the plugin's.
#[track_caller]
fn taken(options: &Options) -> usize {
    let (b, rig) = (chains(), Rig::cpu().unwrap());
    let (plan, outputs) = b.run(&rig, options);
    super::assert_close(&outputs[0].reals(), &b.unfused()[0].reals(), 1e-6, &plan);
    plan.to_string().matches("by the engine chains").count()
}

#[test]
fn the_example_takes_one_chain_and_declines_the_other() {
    let Some((folder, options)) = built(&[]) else { return };
    let found =
        engines(&options.clone().plugin_folder(folder.path()).knob("Chains.Block", " 5 ")).unwrap();
    assert_eq!(
        Vec::from_iter(found.iter().map(|one| (one.name(), one.rank()))),
        [("chains", 10), ("wootz", 0)]
    );
    assert_eq!((found[0].knobs()[0].name(), found[0].knobs()[0].value()), ("block", "5"));
    assert_eq!(taken(&options.clone().knob("chains.block", 5)), 1);
    assert_eq!([taken(&options.clone().engine("wootz")), taken(&Options::new())], [0, 0]);

    assert_refused(
        engines(&options.clone().knob("chains.block", 0)),
        "\"0\" is not a whole number from 1 to 16777216",
    );
    assert_refused(
        engines(&options.clone().knob("block", 1)),
        "the choices are chains.block, wootz.fuse, wootz.replay",
    );
    let (mut other, device) = (Bench::new(F32), Rig::cpu().unwrap().device);
    let x = other.input(&[1]);
    other.output(x);
    assert_refused(
        other.graph.compile(&device, &options.clone().engine("chains")),
        "takes no part of this graph",
    );
    assert_refused(
        other.graph.compile(&device, &options.engine("miopen")),
        "the choices are chains, wootz",
    );
}

#[test]
fn an_engine_below_the_built_in_one_runs_only_by_name() {
    let Some((_folder, options)) = built(&[(".rank = 10", ".rank = -1")]) else { return };
    assert_eq!([taken(&options), taken(&options.engine("chains"))], [0, 1]);
}

#[test]
fn each_side_knows_the_size_of_the_others_struct() {
    let longer = (".struct_size = sizeof engine", ".struct_size = sizeof engine + 8");
    let checked = ("strcmp(graph->device, \"cpu\") != 0", "graph->struct_size != sizeof *graph");
    let Some((_folder, options)) = built(&[longer, checked]) else { return };
    assert_eq!(taken(&options), 1);
}

#[test]
fn a_broken_or_mismatched_plugin_is_a_clear_error() {
    for (from, to, expected) in [
        (
            "return WOOTZ_PLUGIN_ABI",
            "return 2",
            "built for version 2 of the interface, and this wootz has 1",
        ),
        ("wootz_plugin_abi(", "other(", "it has no function wootz_plugin_abi"),
        ("index == 0 ?", "1 ?", "its list of engines is empty, or has no end"),
        (".struct_size = sizeof engine,", "", "an engine's struct_size is 0"),
        ("{&block}", "{NULL}", "knob 0 of the engine \"chains\" is malformed"),
        (".run = run,", "", "the engine \"chains\" lacks one of"),
        (".name = \"chains\"", ".name = \"wootz\"", "has the name of another"),
        ("\"4096\"", "\"many\"", "knob 0 of the engine \"chains\" is malformed"),
        ("(uint32_t)at + 1", "1", "chose a subgraph that a path leaves and comes back to"),
        ("if (!made)", "free(made); if (1)", "failed to compile: there is no memory for the plan"),
        ("(void)workspace, (void)stream;", "return \"it is tired\";", "failed to run: it is tired"),
    ] {
        let Some((_folder, options)) = built(&[(from, to)]) else { return };
        let (b, rig) = (chains(), Rig::cpu().unwrap());
        let outcome = b
            .graph
            .compile(&rig.device, &options)
            .and_then(|plan| plan.run(rig.stream(), &views(&rig.upload(&b.inputs))));
        let error =
            outcome.map(|outputs| Array::download(&outputs[0]).reals()).unwrap_err().to_string();
        assert!(
            error.starts_with("plugin ") && error.contains("chains.") && error.contains(expected),
            "{error}"
        );
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(
        folder.path().join("text").with_extension(std::env::consts::DLL_EXTENSION),
        "no library",
    )
    .unwrap();
    assert_refused(engines(&Options::new().plugin_folder(folder.path())), "it cannot be loaded: ");
    assert_refused(engines(&Options::new().plugin_folder(folder.path().join("absent"))), "absent");
}
