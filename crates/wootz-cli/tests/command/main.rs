//! The real binary, run as its users run it.

mod api;
mod bench;
mod cache;
mod doctor;
mod einsum;
#[cfg(target_os = "linux")]
mod faults;
mod other;
mod replay;
mod run;
mod saved;

use std::path::PathBuf;
use std::process::Command;

/// A scratch folder to run the command in.
struct Sandbox(tempfile::TempDir);

impl Sandbox {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> Vec<u8> {
        std::fs::read(self.path(name)).unwrap()
    }

    /// `arguments` are separated by spaces.
    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wootz"));
        command.args(arguments.split(' ')).current_dir(self.0.path());
        command.env("WOOTZ_CACHE_DIR", self.path("cache")).env_remove("WOOTZ_LOG");
        command.env_remove("WOOTZ_TUNING_FILE");
        command
    }

    /// What it prints. Nothing goes to stderr unasked.
    #[track_caller]
    fn succeed(&self, arguments: &str) -> String {
        let output = self.command(arguments).output().unwrap();
        let stderr = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), &*stderr), (Some(0), ""), "{arguments}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn refuse(&self, arguments: &str, expected: &str) -> String {
        refuse(&mut self.command(arguments), expected)
    }
}

/// Checks the exit status and the message, and returns what went to stdout.
#[track_caller]
fn refuse(command: &mut Command, expected: &str) -> String {
    let output = command.output().unwrap();
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(2) && stderr.contains(expected), "{command:?}: {stderr}");
    String::from_utf8(output.stdout).unwrap()
}
