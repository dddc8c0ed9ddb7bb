//! The long searches for faults.

use anyhow::Result;
use xshell::{Shell, cmd};

use super::host::ON_THE_CPU;
use super::{need, need_programs};
use crate::package::Target;

pub fn sanitizer(shell: &Shell) -> Result<()> {
    need(cfg!(target_os = "linux"), "Linux")?;
    // Naming the target keeps the flag from build scripts and macros.
    let target = Target::new(shell, None)?.triple;
    shell.set_var("RUSTC_BOOTSTRAP", "1");
    shell.set_var("RUSTFLAGS", "-Zsanitizer=address");
    // A test may ask for more memory than there is, and expect an error.
    shell.set_var("ASAN_OPTIONS", "allocator_may_return_null=1");
    // AMD's runtime never frees what it allocates when it is loaded.
    shell.write_file("target/known-leaks", "leak:libamdhip64\n")?;
    let known = shell.current_dir().join("target/known-leaks");
    shell.set_var("LSAN_OPTIONS", format!("suppressions='{}'", known.display()));
    Ok(cmd!(shell, "cargo test --target {target} --package wootz-cpu --package wootz --lib --test api -- {ON_THE_CPU...}").run()?)
}

pub fn million(shell: &Shell) -> Result<()> {
    let test = cmd!(shell, "cargo test --lib tests::differential");
    Ok(test.env("WOOTZ_TEST_SEEDS", "0..1000000").run()?)
}

pub fn fuzz(shell: &Shell) -> Result<()> {
    let python = shell.var("PYTHON").unwrap_or("python3".into());
    need_programs(shell, &["cargo-fuzz", &python])?;
    cmd!(shell, "{python} fuzz/seed.py").run()?;
    shell.set_var("RUSTC_BOOTSTRAP", "1");
    for target in cmd!(shell, "cargo fuzz list").read()?.lines() {
        let build = ["--dev", "--sanitizer=none", "--features=libfuzzer"];
        let limits = ["-max_total_time=120", "-max_len=3000", "-timeout=20", "-close_fd_mask=3"];
        cmd!(shell, "cargo fuzz run {build...} {target} -- {limits...}").run()?;
    }
    Ok(())
}
