//! `wootz hiptensor`, `wootz miopen` and `wootz benchdnn`

use crate::Sandbox;

pub const CONTRACTION: &str = "---
Log Level: [ HIPTENSOR_LOG_LEVEL_ERROR, HIPTENSOR_LOG_LEVEL_PERF_TRACE ]
Tensor Data Types:
  - [ HIP_R_16F, HIP_R_16F, NONE_TYPE, HIP_R_16F, HIP_R_32F ]
  - [ hiptensor_c_32f, HIPTENSOR_C_32F, HIPTENSOR_C_32F, HIPTENSOR_C_32F, HIPTENSOR_C_32F ]
Alphas:
  - [1.5]
Betas:
  - [0]
  - [2, 1]
Lengths:
  - [[5, 4], [3, 4], [5, 3]]
Ranges:
Modes:
  - [[0, 2], [1, 2], [0, 1]]
...
";

impl Sandbox {
    #[track_caller]
    fn passes(&self, arguments: &str, count: usize) -> String {
        let printed = self.succeed(&format!("{arguments} --device cpu"));
        assert!(printed.ends_with(&format!("{count} passed, 0 failed, 0 skipped\n")), "{printed}");
        printed
    }

    /// Each case's operations.
    fn operations(&self, arguments: &str) -> Vec<f64> {
        let printed = self.succeed(&format!("{arguments} --json --device cpu"));
        let report: serde_json::Value = serde_json::from_str(&printed).unwrap();
        let cases = report["cases"].as_array().unwrap();
        cases.iter().map(|case| case["operations"].as_f64().unwrap()).collect()
    }
}

#[test]
fn hiptensors_lists_are_crossed_and_written_in_its_columns() {
    let sandbox = Sandbox::new();
    sandbox.write("c.yaml", format!("\u{feff}{}", CONTRACTION.replace('\n', "\r\n")));
    sandbox.passes("hiptensor -y c.yaml -o c.csv --hot_runs 2", 4);
    let csv = String::from_utf8(sandbox.read("c.csv")).unwrap();
    let rows = Vec::from_iter(csv.lines().map(|line| Vec::from_iter(line.split(", "))));
    assert!(rows.len() == 5 && rows.iter().all(|row| row.len() == 20), "{csv}");
    let cells = |row: usize| [2, 8, 9, 13, 15, 19].map(|column| rows[row][column]);
    assert_eq!(
        cells(0),
        ["TypeC", "LogLevel", "Lengths", "Beta", "Problem Size(GFlops)", "Result"]
    );
    assert_eq!(
        cells(2),
        ["NONE_TYPE", "3", "[[5 4] [3 4] [5 3]]", "[2.0 1.0]", "0.00000012", "PASSED"]
    );

    assert!(!sandbox.passes("hiptensor -y c.yaml -o c.csv -v OFF --omit 8", 4).contains("c.yaml"));
    assert!(sandbox.read("c.csv").ends_with(b"BENCH\n"));
    sandbox.passes("hiptensor -y c.yaml --filter #3 --dry-run", 1);
    sandbox.write("mode_test_params.yaml", CONTRACTION);
    sandbox.passes("hiptensor -y mode_test_params.yaml", 2);
}

#[test]
fn hiptensors_other_operations_are_told_by_their_keys() {
    let sandbox = Sandbox::new();
    let common = "Tensor Data Types: [[HIP_R_32F, HIP_R_32F]]\nBetas: [1]\nLengths: [[3, 4]]\n";
    for (rest, count, column) in [
        (
            "Permuted Dims: [[1, 0]]\nOperators: [[HIPTENSOR_OP_SQRT, HIPTENSOR_OP_SQRT]]",
            1,
            "Alpha, E",
        ),
        (
            "Permuted Dims: [[1, 0]]\nOperators: [[NEG, ABS, MAX]]\nRanges: [[2, 9, 2]]",
            10,
            "Alpha, Gamma",
        ),
        ("Permuted Dims: [[0, 1]]\nOperators: [[NEG, ABS, EXP, ADD, MUL]]", 1, "Beta, Gamma"),
        (
            "Output Dims: [[1], []]\nOperators: [HIPTENSOR_OP_MIN]\nRandom Ranges: [[2, 9, 3]]",
            8,
            "ReOrder",
        ),
    ] {
        sandbox.write("m.yaml", format!("{common}{rest}"));
        sandbox.passes("hiptensor -y m.yaml -o m.csv", count);
        let csv = String::from_utf8(sandbox.read("m.csv")).unwrap();
        let widths = Vec::from_iter(csv.lines().map(|line| line.split(", ").count()));
        assert!(csv.contains(column) && widths.iter().all(|&width| width == widths[0]), "{csv}");
    }
}

#[test]
fn a_mistake_in_a_configuration_has_its_line() {
    let sandbox = Sandbox::new();
    for (right, wrong, line) in [
        ("NONE_TYPE", "HIP_R_99F", "line 4"),
        ("Ranges:", "Rangers:", "Rangers"),
        ("[3, 4], [5, 3]]", "[3, 4]]", "line 12"),
        ("[1.5]", "[one]", "line 7"),
    ] {
        sandbox.write("c.yaml", CONTRACTION.replace(right, wrong));
        sandbox.refuse("hiptensor -y c.yaml", line);
    }
    sandbox.write("c.yaml", CONTRACTION.replace("[3, 4]", "[3, 7]"));
    let printed = sandbox.refuse("hiptensor -y c.yaml -l c.log --device cpu", "c.yaml:12#1");
    assert!(printed.ends_with("0 passed, 0 failed, 4 skipped\n"));
    assert!(sandbox.read("c.log").starts_with(b"c.yaml:12#1: "));
}

#[test]
fn each_of_miopens_commands_runs() {
    for (arguments, passes) in [
        ("conv -n 1 -_ 3 -! 4 -H 5 -W 5 -k 2 -m trans -u 2 -Y 1 -I NDHWC -b 1", 3),
        ("convint8 --batchsize 1 --pad_mode same", 1),
        ("poolfp16 -W 2x3x9x9,243x81x9x1 -m avg_in -p 1", 2),
        ("bnorm -n 2 -F 1 -b 1 -m 1 -r 1", 2),
        ("activ -n 1 -m 8 -A 0.5 -F 1", 1),
        ("softmax -n 1 -a 2 -B 1", 2),
        ("lrn -n 1 -m cross", 2),
        ("gemm -m 5 -n 6 -k 7 -u 1 -C 1", 1),
        ("rnn -m lstm -k 2 -r 1 -b 1 -n 4,3", 3),
        ("rnn -m gru -p 1", 3),
    ] {
        Sandbox::new().passes(&format!("miopen {arguments}"), passes);
    }
}

#[cfg(unix)]
#[test]
fn the_command_answers_to_miopens_name_with_its_lines() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_wootz"), sandbox.path("MIOpenDriver")).unwrap();
    let arguments = "conv -n 2 -c 4 -H 9 -W 11 -k 6 -g 2 -u 2 -q 1 -F 1 -t 1 --device cpu";
    let mut driver = std::process::Command::new(sandbox.path("MIOpenDriver"));
    let printed =
        String::from_utf8(driver.args(arguments.split(' ')).output().unwrap().stdout).unwrap();
    // 2 x 2 images x 6 filters x 2 channels x 9 taps x 4 x 11 positions.
    assert!(printed.contains("stats: fwd-conv3x3u2, 2, 4, 4, 11, 3, 3, 6, 19008,"), "{printed}");
    assert!(printed.contains("Forward Convolution Verifies OK"));
}

#[test]
fn a_pasted_log_is_a_batch() {
    let sandbox = Sandbox::new();
    let log = "epoch 1\r\n\
        MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver convfp16 -n 1 -k 2 -F 2 -t 1\r\n\r\n\
        # MIOpenDriver conv\r\n\
        conv -n 1 -k 2 -_ 3 -! 4 \\\r\n  -# 2 -F 1  # a volume\r\n";
    sandbox.write("log.txt", log);
    let printed = sandbox.passes("miopen --batch log.txt", 2);
    assert!(
        printed.contains("log.txt:2  conv data") && printed.contains("log.txt:5  conv forward")
    );
    sandbox.write("log.txt", format!("{log}MIOpenDriver conv -n many\n"));
    sandbox.refuse("miopen --batch log.txt", "log.txt: line 7: \"many\"");
    sandbox.write("log.txt", format!("{log}MIOpenDriver ctc -k 2\n"));
    let printed = sandbox.refuse("miopen --batch log.txt --dry-run --device cpu", "log.txt:7");
    assert_eq!(printed, "2 passed, 0 failed, 1 skipped\n");
    sandbox.refuse("miopen conv -Q 1", "-Q");
    sandbox.refuse("miopen conv -n", "no value");
}

#[test]
fn no_command_of_a_batch_is_passed_over() {
    let sandbox = Sandbox::new();
    let log = "step #3 MIOpen(HIP): Command [LogCmdConvolution] ./bin/MIOpenDriver conv -n 1 -F 1
        \"C:\\Program Files\\MIOPENDRIVER.EXE\" conv -n 2 -F 1
        saved to C:\\runs\\
        conv -n 3 -F 1  # not MIOpenDriver pool
        MIOpenDriver \\
            conv -n 4 -F 1";
    sandbox.write("log.txt", log);
    sandbox.passes("miopen --batch log.txt --dry-run", 4);
    sandbox.write("list.txt", "conv -n 1 -F 1\ncnov -n 2 -F 1\n");
    sandbox.refuse("miopen --batch list.txt --dry-run --device cpu", "list.txt:2");
    sandbox.write("shapes", "2x3:3x4\n2x3:3x5\\\n");
    sandbox.refuse("benchdnn --matmul --batch=shapes", "ends in a backslash");
}

#[test]
fn benchdnns_descriptors_are_completed_as_it_completes_them() {
    let sandbox = Sandbox::new();
    // Each is 2 x batch x channels x filters x taps x outputs.
    let convolutions =
        "--conv ic3ih8oc4oh4kh3sh2 mb1_g2ic4oc2iw9kw3dw1_n\"dilated*2\" ic1oc1id4kd3pd1";
    assert_eq!(sandbox.operations(&format!("benchdnn {convolutions}")), [6912.0, 120.0, 6912.0]);
    let others = "--ip --mb=3 ic2ih3oc5 --matmul 2x4x8:1x8x5";
    assert_eq!(sandbox.operations(&format!("benchdnn {others}")), [540.0, 640.0]);
}

#[test]
fn each_of_benchdnns_drivers_runs_with_its_options_crossed() {
    for (arguments, count) in [
        ("--conv --dir=FWD_B,BWD_D,BWD_WB --stag=nchw,aBx16b g2ic4oc4ih5kh3", 6),
        ("--conv --dt=u8:s8:u8 --attr-scales=wei:per_oc --attr-post-ops=sum+relu ic4oc4iw5kw3", 1),
        ("--deconv --dir=FWD_I,BWD_W ic4oc4ih5oh10kh3sh2", 2),
        ("--ip --attr-post-ops=sum:0.5+gelu_erf+add:f32:per_oc ic8oc5", 1),
        ("--matmul --dt=bf16 --bia-dt=f32 --wtag=ba 4x8:8x5", 1),
        ("--pool --dir=FWD_D,BWD_D --alg=max,avg_p ic3ih8kh3sh2ph1", 4),
        ("--bnorm --dir=FWD_D,BWD_DW --flags=CH,GR ic4ih5eps1e-5", 4),
        ("--lnorm --flags=CM --mode=P 3x4x16", 1),
        ("--lnorm --dir=FWD_I,BWD_DW --flags=G,GCH 3x4x16", 4),
        ("--softmax --dir=FWD_D,BWD_D --alg=LOGSOFTMAX --axis=0 --match=^4 4x9 5x9", 2),
    ] {
        Sandbox::new().passes(&format!("benchdnn {arguments}"), count);
    }
}

#[test]
fn batch_files_nest_and_their_options_last_until_a_reset() {
    let sandbox = Sandbox::new();
    std::fs::create_dir(sandbox.path("inputs")).unwrap();
    sandbox.write("inputs/shapes", "# two\r\n2x3:3x4_n\"first\" 2x3:\\\r\n  3x5 # second\r\n");
    sandbox.write("inputs/test", "--dt=f32,f16 --batch=shapes\n--reset --batch=shapes");
    let arguments = "benchdnn --matmul --batch=inputs/test";
    assert!(sandbox.passes(arguments, 6).contains("shapes:2 first"));
    sandbox.passes(&format!("{arguments} --filter first --dry-run"), 3);
    sandbox.write("inputs/shapes", "2x3:3x4\n\n2xx3:3x4\n");
    sandbox.refuse(arguments, "shapes: line 3: 2xx3:3x4");
    sandbox.write("inputs/shapes", "--batch=test");
    sandbox.refuse(arguments, "names itself");
    sandbox.refuse("benchdnn ic1oc1", "before any driver");
    sandbox.refuse("benchdnn --conv --dirr=FWD_B", "--dirr");
    sandbox.refuse("benchdnn --conv ic1oc1ih4", "no kh");
}
