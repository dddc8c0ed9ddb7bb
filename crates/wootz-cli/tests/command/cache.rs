//! `wootz cache`

use std::io::Write;

use crate::Sandbox;

/// A sandbox, unless there is no compiler to warm its cache with.
fn with_compiler() -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    let report = sandbox.succeed("doctor");
    let Some(reason) = report.lines().find(|line| line.starts_with("missing  NVRTC")) else {
        return Some(sandbox);
    };
    // The harness would hide `eprintln`.
    std::io::stderr()
        .write_all(format!("SKIPPED a test of cache warm: {reason}\n").as_bytes())
        .unwrap();
    None
}

/// The count in the summary that the command prints.
fn kernels_after(sandbox: &Sandbox, arguments: &str) -> usize {
    let printed = sandbox.succeed(arguments);
    printed.rsplit(": ").next().unwrap().split(' ').next().unwrap().parse().unwrap()
}

#[test]
fn clearing_deletes_tuning_results_and_no_other_file() {
    let sandbox = Sandbox::new();
    assert!(
        sandbox.succeed("cache clear").ends_with("cache: 0 kernels (0.0 MB), 0 tuning results\n")
    );
    sandbox.succeed("explain ik,kj->ij i=200 j=200 k=200 --device cpu --tune");
    sandbox.write("cache/notes.txt", "precious");
    assert!(sandbox.succeed("cache").ends_with(" 1 tuning result\n"));
    assert!(sandbox.succeed("cache clear").ends_with(" 0 tuning results\n"));
    assert_eq!(sandbox.read("cache/notes.txt"), b"precious");
}

#[test]
fn warming_compiles_each_kind_once_and_needs_no_gpu() {
    let Some(sandbox) = with_compiler() else { return };
    let one = kernels_after(&sandbox, "cache warm --arch sm_90a ij->ji i=4096 j=4096");
    assert!(one > 0);
    let rows: String =
        (1..=8).map(|step| format!("ij->ji\ti={},j=4096\n", 4096 + 256 * step)).collect();
    sandbox.write("suite.tsv", format!("einsum\textents\n{rows}"));
    let warm = "cache warm --suite suite.tsv --arch";
    assert_eq!(
        kernels_after(&sandbox, &format!("{warm} sm_90a")),
        one,
        "new shapes of a known kind"
    );
    assert_eq!(kernels_after(&sandbox, &format!("{warm} sm_80,sm_90a")), 2 * one);
    assert!(kernels_after(&sandbox, &format!("{warm} sm_90a --every-candidate")) > 2 * one);
    assert_eq!(kernels_after(&sandbox, "cache clear"), 0);
    assert!(kernels_after(&sandbox, "cache warm --arch sm_90a histogram n=2^20") > 0);
}

#[test]
fn warming_refuses_an_unknown_architecture_and_a_cache_that_cannot_be_written() {
    let sandbox = Sandbox::new();
    sandbox.refuse("cache warm --arch sm_9 i-> i=4", "sm_9");
    sandbox.refuse("cache warm i-> i=4", "--arch");
    sandbox.write("cache", "a file in the folder's place");
    sandbox.refuse("cache warm --arch sm_90a i-> i=4", "cache: ");
}
