//! A full disk, a kill, Ctrl-C, too little memory, and input past a limit.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::einsum::f32_npy;
use crate::run::SMALL;
use crate::{Sandbox, refuse};

const SIGINT: i32 = 2;
const SIGXFSZ: i32 = 25;

/// Each writes over 512 bytes to the file that is named beside it.
const WRITERS: [(&str, &str); 5] = [
    ("einsum ij->ji x.npy -o old", "old"),
    ("run small.onnx --input x=x.npy -o out", "y.npy"),
    ("hiptensor -y many.yaml -o old", "old"),
    ("bench i-> i=9 --plot old", "old"),
    ("headers out", ".cuh"),
];

impl Sandbox {
    /// The command, after a shell has run `preparation`.
    fn after(&self, preparation: &str, arguments: &str) -> Command {
        let (plain, mut shell) = (self.command(arguments), Command::new("sh"));
        shell.args(["-c", &format!("{preparation}; exec \"$@\""), "sh"]).arg(plain.get_program());
        shell.args(plain.get_args()).current_dir(self.path("")).env("WOOTZ_NUM_THREADS", "2");
        shell.env("WOOTZ_CACHE_DIR", self.path("cache"));
        shell
    }

    fn with_old_outputs() -> Self {
        let sandbox = Self::new();
        sandbox.write("x.npy", f32_npy("4000, 2", &[1.0; 8000]));
        sandbox.write("small.onnx", SMALL);
        let lists = "Tensor Data Types: [[HIP_R_32F, HIP_R_32F]]\nPermuted Dims: [[1, 0]]\n";
        sandbox.write("many.yaml", format!("{lists}Random Ranges: [[1, 9, 9]]"));
        std::fs::create_dir(sandbox.path("out")).unwrap();
        ["old", "out/y.npy"].into_iter().for_each(|name| sandbox.write(name, "the user's"));
        sandbox
    }

    fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        fn below(folder: &Path) -> Vec<PathBuf> {
            let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
            paths.flat_map(|path| if path.is_dir() { below(&path) } else { vec![path] }).collect()
        }
        let paths =
            below(&self.path("")).into_iter().filter(|path| !path.starts_with(self.path("cache")));
        paths.map(|path| (path.clone(), std::fs::read(path).unwrap())).collect()
    }
}

#[test]
fn a_full_disk_is_named_and_changes_no_file() {
    let sandbox = Sandbox::with_old_outputs();
    let before = sandbox.files();
    for (arguments, file) in WRITERS {
        let mut command = sandbox.after("trap '' XFSZ; ulimit -f 1", arguments);
        refuse(&mut command, &format!("{file}: File too large"));
        assert!(sandbox.files() == before, "{arguments}");
    }
    refuse(&mut sandbox.after("exec > /dev/full", "explain i-> i=9"), "No space left on device");
}

#[test]
fn a_kill_during_a_write_leaves_no_part_of_the_file() {
    let sandbox = Sandbox::with_old_outputs();
    let before = sandbox.files();
    for (arguments, _) in WRITERS {
        // The system kills it as it writes byte 513.
        let status = sandbox.after("ulimit -c 0; ulimit -f 1", arguments).output().unwrap().status;
        assert_eq!(status.signal(), Some(SIGXFSZ), "{arguments}");
        assert!(sandbox.files() == before, "{arguments}: {:?}", sandbox.files().keys());
    }
}

#[test]
fn ctrl_c_ends_a_benchmark_and_changes_no_file() {
    let sandbox = Sandbox::with_old_outputs();
    sandbox.write("long.tsv", format!("einsum\textents\n{}", "ij->j\ti=900,j=900\n".repeat(9999)));
    let before = sandbox.files();
    // A job that a shell runs in the background inherits that Ctrl-C is ignored.
    let mut command = Command::new("env");
    command
        .args(["--default-signal=INT", env!("CARGO_BIN_EXE_wootz")])
        .current_dir(sandbox.path(""));
    command.args("bench --device cpu --suite long.tsv --plot old".split(' '));
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    lines.find(|line| line.as_ref().unwrap().contains("ij->j")).unwrap().unwrap();
    Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert_eq!(child.wait().unwrap().signal(), Some(SIGINT));
    assert!(sandbox.files() == before);
}

const WITHIN_200_MB: &str = "ulimit -d 195000";

#[test]
fn too_little_memory_is_named_and_changes_no_file() {
    let sandbox = Sandbox::with_old_outputs();
    let before = sandbox.files();
    let arguments = "einsum ij,kl->ijkl x.npy x.npy --device cpu -o old";
    refuse(&mut sandbox.after(WITHIN_200_MB, arguments), "256000000 bytes");
    assert!(sandbox.files() == before);
}

#[test]
fn input_past_a_limit_is_refused_within_200_mb() {
    let sandbox = Sandbox::new();
    let suite = |rows: String| format!("einsum\textents\n{rows}");
    let graph = |list: &str| {
        format!(
            r#"{{"format":"wootz graph","version":1,"{list}":[{}0]}}"#,
            r#"{"a":0},"#.repeat(4_000_000)
        )
    };
    let minibatches = Vec::from_iter((1..1000).map(|count| count.to_string())).join(",");
    for (arguments, text, expected) in [
        ("bench --suite f", "x".repeat(17 << 20), "at most 16777216 bytes"),
        ("bench --suite f", suite("i".repeat(8_000_000) + "\ti=2"), "the limit is 64"),
        ("bench --suite f", suite("i,".repeat(4_000_000) + "i\ti=2"), "the limit is 10000"),
        ("bench --suite f", suite("i\ti=2\n".repeat(1_000_001)), "more than 1000000 cases"),
        ("miopen --batch f", "conv\n".repeat(1_000_001), "more than 1000000 cases"),
        (
            "benchdnn --conv --batch=f",
            format!("--mb={minibatches} {}", "ic1ih1oc1kh1 ".repeat(1002)),
            "more than 1000000 cases",
        ),
        ("run f.json", graph("nodes"), "at most 1000000 nodes"),
        ("run f.json", graph("inputs"), "at most 3000000 inputs"),
    ] {
        sandbox.write(arguments.rsplit([' ', '=']).next().unwrap(), text);
        let output = sandbox.after(WITHIN_200_MB, arguments).output().unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(message.len() < 5000, "{arguments}: {} bytes of message", message.len());
        assert!(
            output.status.code() == Some(2) && message.contains(expected),
            "{arguments}: {message}"
        );
    }
    std::fs::File::create(sandbox.path("f.json")).unwrap().set_len(1 << 30).unwrap();
    refuse(&mut sandbox.after(WITHIN_200_MB, "run f.json"), "at most 536870912 bytes");
}
