//! `wootz doctor`

use crate::Sandbox;

#[test]
fn it_lists_what_is_found_and_what_is_missing() {
    let printed = Sandbox::new().succeed("doctor");
    for subject in ["cpu", "CUDA driver", "NVRTC", "HIP runtime", "hipRTC", "cache"] {
        let starts = ["found  ", "missing"].map(|state| format!("\n{state}  {subject}  "));
        assert!(starts.iter().any(|start| printed.contains(start)), "{subject}: {printed}");
    }
}

#[test]
fn a_bad_setting_is_a_finding_and_an_error() {
    let sandbox = Sandbox::new();
    let mut command = sandbox.command("doctor --device cpu");
    let printed = crate::refuse(command.env("WOOTZ_NUM_THREADS", "many"), "\"many\"");
    assert!(printed.contains("missing  cpu"), "{printed}");
}

#[test]
fn the_check_covers_every_family_however_short() {
    let printed = Sandbox::new().succeed("doctor --check --seconds 0 --device cpu");
    assert_eq!(printed.matches(" 1 passed, 0 failed\n").count(), 17, "{printed}");
    assert!(printed.ends_with("\n17 passed, 0 failed\n"), "{printed}");
}
