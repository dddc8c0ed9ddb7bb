//! `wootz bench`

use serde_json::Value;

use crate::Sandbox;

const HOSTILE_NAME: &str = "=SUM(\"<a>\",&b)";

fn with_suite() -> Sandbox {
    let sandbox = Sandbox::new();
    let text = format!("name\teinsum\textents\r\n{HOSTILE_NAME}\tij->ji\ti=5,j=7\r\n");
    sandbox.write("suite.tsv", format!("\u{feff}{text}chain\tij,jk,k\ti=2,j=3,k=4\r\n"));
    sandbox
}

#[test]
fn an_expression_in_two_types() {
    let printed =
        Sandbox::new().succeed("bench ij,jk->ik i=8 j=16,k=4 --dtype f32,I16 --tune --json");
    let report: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(report["passed"], 2);
    for (case, (dtype, size)) in
        report["cases"].as_array().unwrap().iter().zip([("f32", 4), ("i16", 2)])
    {
        assert_eq!(case["dtype"], dtype);
        assert_eq!(case["operations"], 2.0 * 8.0 * 16.0 * 4.0);
        assert_eq!(case["bytes"], f64::from((8 * 16 + 16 * 4 + 8 * 4) * size));
        assert!(case["roofline_share"].as_f64().unwrap() > 0.0);
        let [tuned, default, share] =
            ["seconds", "default_seconds", "default_share"].map(|key| case[key].as_f64().unwrap());
        assert!((share * default / tuned - 1.0).abs() < 1e-9, "{case}");
    }
}

#[test]
fn an_array_algorithm_in_two_types() {
    let printed =
        Sandbox::new().succeed("bench select n=2^10 percent=100 --dtype u8,f64 --tune --json");
    let report: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(report["passed"], 2);
    for (case, size) in report["cases"].as_array().unwrap().iter().zip([1, 8]) {
        assert_eq!([&case["algorithm"], &case["extents"]], ["select", "n=2^10,percent=100"]);
        assert_eq!(case["bytes"], f64::from(1024 * (2 * size + 1) + 8));
        let [seconds, rate] =
            ["seconds", "items_per_second"].map(|key| case[key].as_f64().unwrap());
        assert!((rate * seconds - 1024.0).abs() < 1e-6 && case["einsum"].is_null(), "{case}");
    }
}

#[test]
fn a_layer_in_two_types() {
    let sandbox = Sandbox::new();
    let case = "convolution n=2 c=4 size=6 k=8 kernel=3 groups=2";
    let printed = sandbox.succeed(&format!("bench {case} pass=data --dtype f32,f64 --json"));
    let report: Value = serde_json::from_str(&printed).unwrap();
    assert_eq!(report["passed"], 2);
    for (case, size) in report["cases"].as_array().unwrap().iter().zip([4, 8]) {
        assert_eq!(case["operations"], f64::from(2 * (2 * 8 * 16) * (2 * 9)));
        assert_eq!(case["bytes"], f64::from((2 * 4 * 36 + 8 * 2 * 9 + 2 * 8 * 16) * size));
        assert!(case["algorithm"] == "convolution" && case["items_per_second"].is_null(), "{case}");
    }
    assert!(sandbox.succeed(&format!("explain {case}")).contains("convolution: X f32"));
    sandbox.refuse(&format!("bench {case} dilation=4"), "reaches past");
}

#[test]
fn a_suite_may_mix_arrays_with_einsums() {
    let sandbox = Sandbox::new();
    let text = "einsum;extents;algorithm;settings\nij->j;i=9,j=9\n;;Top-K;n=900, k=3, row=30\n";
    sandbox.write("suite.csv", text);
    let printed = sandbox.succeed("bench --suite suite.csv --plot roof.svg");
    assert!(printed.contains("GFLOP/s  Mitem/s") && printed.contains("\ntop-k "), "{printed}");
    assert!(String::from_utf8(sandbox.read("roof.svg")).unwrap().contains("top-k, f32"));
}

#[test]
fn a_word_with_an_extent_for_each_letter_is_still_an_einsum() {
    let sandbox = Sandbox::new();
    assert!(sandbox.succeed("explain scan n=5").contains("scan of 5 f32"));
    assert!(!sandbox.succeed("explain scan s=2 c=3 a=4 n=5").contains("scan of"));
}

#[test]
fn tuning_fills_a_file_that_other_commands_follow() {
    let sandbox = Sandbox::new();
    let case = "ik,kj->ij i=200 j=200 k=200 --device cpu";
    let printed = sandbox.succeed(&format!("bench {case} --tune --tuning-file winners.tsv"));
    assert!(printed.contains("of the tuned speed (geometric mean)"), "{printed}");
    assert!(!sandbox.succeed(&format!("explain {case}")).contains("tuned"));
    let output = sandbox
        .command(&format!("explain {case}"))
        .env("WOOTZ_TUNING_FILE", "winners.tsv")
        .output();
    assert!(String::from_utf8(output.unwrap().stdout).unwrap().contains("tuned: candidate"));
}

#[test]
fn the_tour_can_be_filtered() {
    let sandbox = Sandbox::new();
    let printed = sandbox.succeed("bench --filter contract-tiny --threads 1");
    assert!(printed.contains("1 thread)") && printed.contains("bik,bkj->bij"), "{printed}");
    assert!(printed.ends_with("1 passed, 0 failed, 0 skipped\n"), "{printed}");
    sandbox.refuse("bench --filter nothing", "there are matmul, ");
}

#[test]
fn names_stay_text_in_csv_json_and_svg() {
    let sandbox = with_suite();
    let printed = sandbox.succeed("bench --suite suite.tsv --csv --plot roof.svg");
    let rows: Vec<_> =
        csv::Reader::from_reader(printed.as_bytes()).records().map(Result::unwrap).collect();
    assert_eq!([&rows[0][0], &rows[1][0]], [&format!("'{HOSTILE_NAME}"), "chain"]);
    assert_eq!([&rows[1][2], &rows[1][4]], ["i=2,j=3,k=4", "passed"]);

    let svg = String::from_utf8(sandbox.read("roof.svg")).unwrap();
    assert!(svg.contains("&lt;a&gt;") && svg.contains("&amp;b") && !svg.contains("<a>"));
    assert_eq!(svg.matches("<circle").count(), 2);

    let printed = sandbox.succeed("bench --suite suite.tsv --filter SUM --json");
    assert_eq!(serde_json::from_str::<Value>(&printed).unwrap()["cases"][0]["name"], HOSTILE_NAME);
}

#[test]
fn a_case_that_cannot_run_does_not_stop_the_rest() {
    let sandbox = Sandbox::new();
    let text = "\u{feff}name;einsum;extents\nvast;ij->;i=99999999,j=99999999\nempty;i->i;i=0\n";
    sandbox.write("utf16.tsv", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let printed =
        sandbox.refuse("bench --suite utf16.tsv --plot roof.svg", "vast in f32: out of memory");
    assert!(printed.ends_with("1 passed, 0 failed, 1 skipped\n"), "{printed}");
}

#[test]
fn bad_input_is_refused_before_anything_runs() {
    let sandbox = with_suite();
    for (arguments, expected) in [
        ("ij,jk->ik i=2 j=3", "k of \"ij,jk->ik\" has no extent"),
        ("ij->i i=2 j=3 z=4", "z has an extent"),
        ("ij->i i=2 j=-3", "\"j=-3\""),
        ("ij,jk- i=2 j=3 k=4", "quote them"),
        ("...i->... i=2", "ellipsis"),
        ("sort n=4 k=2", "\"k=2\" is no setting of sort"),
        ("topk n=4", "they are reduce, "),
        ("--suite absent.tsv", "absent.tsv"),
        ("--suite suite.tsv --plot nowhere/roof.svg", "nowhere"),
        ("--json --csv", "--csv"),
        ("--precision half", "invalid value 'half'"),
    ] {
        assert_eq!(sandbox.refuse(&format!("bench {arguments}"), expected), "");
    }
}
