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

#[test]
fn the_targets_are_those_of_the_gpus_that_it_lists() {
    let sandbox = Sandbox::new();
    let (targets, report) = (sandbox.succeed("doctor --arch"), sandbox.succeed("doctor"));
    assert_eq!(targets.is_empty(), !report.contains("multiprocessors"), "{targets}");
    assert!(targets.lines().all(|target| report.contains(&format!(", {target}, "))), "{targets}");
}

/// The report, with these files in the sandbox and these variables naming folders of it.
fn report_with(files: &[&str], variables: &[(&str, &str)]) -> String {
    let sandbox = Sandbox::new();
    for file in files {
        std::fs::create_dir_all(sandbox.path(file).parent().unwrap()).unwrap();
        sandbox.write(file, "");
    }
    let mut command = sandbox.command("doctor --device cpu");
    for name in ["CUDA_PATH", "ROCM_PATH", "HIP_PATH", "CONDA_PREFIX", "VIRTUAL_ENV", "PATH"] {
        command.env_remove(name);
    }
    command.envs(variables.iter().map(|(name, folder)| (name, sandbox.path(folder))));
    String::from_utf8(command.output().unwrap().stdout).unwrap().replace('\\', "/")
}

#[test]
fn a_variable_may_end_in_a_separator() {
    let file =
        if cfg!(windows) { "my sdk/bin/hiprtc0602.dll" } else { "my sdk/lib/libhiprtc.so.6" };
    let report =
        report_with(&[file], &[("HIP_PATH", &format!("my sdk{}", std::path::MAIN_SEPARATOR))]);
    assert!(report.contains(&format!("{file} needs")), "{report}");
}

#[cfg(windows)]
#[test]
fn the_newest_toolkits_are_found_where_their_installers_put_them() {
    let files = [
        "Program Files/AMD/ROCm/6.1/bin/hiprtc0601.dll",
        "Program Files/AMD/ROCm/6.4/bin/hiprtc0604.dll",
        "Program Files/NVIDIA GPU Computing Toolkit/CUDA/v12.4/bin/nvrtc64_120_0.dll",
        "Program Files/NVIDIA GPU Computing Toolkit/CUDA/v12.9/bin/nvrtc64_120_0.dll",
    ];
    // A process's ProgramFiles is made anew from the second.
    let report = report_with(
        &files,
        &[("ProgramFiles", "Program Files"), ("ProgramW6432", "Program Files")],
    );
    assert_eq!(files.map(|file| report.contains(file)), [false, true, false, true], "{report}");
}
