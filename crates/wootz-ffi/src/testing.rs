//! Builds and runs the C programs that test a library.

use std::env::consts::{DLL_PREFIX, DLL_SUFFIX};
use std::path::Path;
use std::process::Command;

/// A C library that cargo has built beside the running test.
pub struct Library {
    /// As cargo has it.
    pub name: &'static str,
    /// As a program asks for it.
    pub soname: &'static str,
    /// The folder of the library's crate.
    pub folder: &'static str,
}

impl Library {
    /// Says that the test is skipped, unless it can run here.
    pub fn is_testable(&self) -> bool {
        if !cfg!(target_os = "linux") {
            let line = format!(
                "SKIPPED {}'s programs: they are built as on Linux. `cargo xtask test package` runs the samples\n",
                self.name
            );
            // The harness would hide what `eprintln` writes.
            std::io::Write::write_all(&mut std::io::stderr(), line.as_bytes()).unwrap();
        }
        cfg!(target_os = "linux")
    }

    /// Compiles a `.c` or `.cpp` file against the headers in `include`, both relative to the crate,
    /// and runs it in a scratch folder with these variables. Gives what it prints.
    #[track_caller]
    pub fn run(&self, source: &str, include: &str, variables: &[(&str, &str)]) -> String {
        let (scratch, folder) = (tempfile::tempdir().unwrap(), Path::new(self.folder));
        let (library, program) = (scratch.path().join(self.soname), scratch.path().join("program"));
        let built = format!("{DLL_PREFIX}{}{DLL_SUFFIX}", self.name);
        std::fs::copy(std::env::current_exe().unwrap().with_file_name(built), &library).unwrap();
        let [compiler, standard] =
            if source.ends_with(".c") { ["cc", "-std=c11"] } else { ["c++", "-std=c++17"] };
        let mut compile = Command::new(compiler);
        compile.args([standard, "-Wall", "-Wextra", "-Wpedantic", "-Werror", "-Wl,-rpath,$ORIGIN"]);
        compile.arg("-I").arg(folder.join(include)).arg("-I").arg(folder.join("../../examples/c"));
        succeed(compile.arg(folder.join(source)).arg(library).args(["-lm", "-o"]).arg(&program));
        let mut run = Command::new(program);
        run.current_dir(&scratch).env("WOOTZ_CACHE_DIR", scratch.path().join("cache"));
        succeed(run.env_remove("WOOTZ_TUNING_FILE").envs(variables.iter().copied()))
    }
}

#[track_caller]
fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|one| String::from_utf8_lossy(one));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}{stderr}", output.status);
    stdout.into_owned()
}
