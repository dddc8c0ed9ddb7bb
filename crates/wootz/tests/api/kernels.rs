//! Users' own kernels: the examples' texts, and what is refused.

#![cfg(any(feature = "cuda", feature = "hip"))]

use wootz::kernel::{Argument, Block, Kernel, write_headers};
use wootz::{Device, Error, Stream, Tensor, View};

use crate::support::Rig;

const SAXPY: &str = include_str!("../../../../examples/saxpy/saxpy.cu");
const BLOCK_SCAN: &str = include_str!("../../../../examples/block-scan/block_scan.cu");

on_devices!(saxpy_runs_on_tensors: emulator, gpu);
on_devices!(the_block_scan_carries_its_total: emulator, gpu);
on_devices!(mistakes_are_named: emulator, gpu);

fn saxpy_runs_on_tensors(rig: &Rig) {
    let kernel = Kernel::compile(&rig.device, SAXPY, "saxpy", Block::new(256)).unwrap();
    let stream = &Stream::new(&rig.device).unwrap();
    let x = Tensor::from_slice(stream, &Vec::from_iter((0..2000).map(|i| i as f32)), &[2000]);
    let (x, mut y) = (x.unwrap(), Tensor::from_slice(stream, &[1.0_f32; 2000], &[2000]).unwrap());
    let (len, a) = (Argument::value(1999_i64), Argument::bytes(&3_f32.to_ne_bytes()));
    // SAFETY: these are the kernel's parameters.
    unsafe { kernel.launch(stream, 2, &mut [len, a, x.view().into(), y.view_mut().into()]) }
        .unwrap();
    let expected = (0..1999).map(|i| (3 * i + 1) as f32).chain([1.0]);
    assert_eq!(y.to_vec::<f32>().unwrap(), Vec::from_iter(expected));
}

fn the_block_scan_carries_its_total(rig: &Rig) {
    let kernel = Kernel::compile(&rig.device, BLOCK_SCAN, "scan_rows", Block::new(128)).unwrap();
    let values = Tensor::from_slice(rig.stream(), &[2_i32; 5000], &[2, 2500]).unwrap();
    let mut sums = Tensor::zeros(rig.stream(), values.spec()).unwrap();
    let mut arguments = [Argument::value(2500_i64), values.view().into(), sums.view_mut().into()];
    // SAFETY: these are the kernel's parameters.
    unsafe { kernel.launch(rig.stream(), 2, &mut arguments) }.unwrap();
    let expected = (0..5000).map(|i| 2 * (i % 2500 + 1));
    assert_eq!(sums.to_vec::<i32>().unwrap(), Vec::from_iter(expected));
}

fn mistakes_are_named(rig: &Rig) {
    let (cpu, block) = (Device::cpu().unwrap(), Block::new(256));
    let compile = |device, name, block| Kernel::compile(device, SAXPY, name, block);
    let kernel = compile(&rig.device, "saxpy", block).unwrap();
    // SAFETY: each of these launches is refused.
    let launch = |stream, blocks, arguments| unsafe { kernel.launch(stream, blocks, arguments) };
    let mut on_host = [View::new(&[0_f32], &[1]).unwrap().into()];
    for (error, cause) in [
        (compile(&cpu, "saxpy", block).err(), "needs a GPU"),
        (compile(&rig.device, "sax\0py", block).err(), "not the name"),
        (compile(&rig.device, "saxpy", Block::new(0)).err(), "threads, not 0"),
        (compile(&rig.device, "saxpy", block.shared_bytes(1 << 30)).err(), "shared memory"),
        (launch(cpu.stream(), 1, &mut []).err(), "the stream is on cpu"),
        (launch(rig.stream(), 1, &mut on_host).err(), "argument 0 is on cpu"),
        (launch(rig.stream(), 1 << 40, &mut []).err(), "a grid has at most"),
    ] {
        let error = error.expect(cause).to_string();
        assert!(error.contains(cause), "{error}");
    }
    let source = "#include \"wootz/warp.cuh\"\nmisspelt f();";
    let error = Kernel::compile(&rig.device, source, "f", block).unwrap_err();
    let Error::Compile { log, .. } = error else { panic!("{error}") };
    assert!(log.contains("misspelt") && (log.contains("(2)") || log.contains(":2:")), "{log}");
}

#[test]
fn the_written_headers_include_only_one_another() {
    let folder = tempfile::tempdir().unwrap();
    write_headers(folder.path()).unwrap();
    let library = folder.path().join("wootz");
    assert!(library.join("collectives.cuh").is_file());
    for file in library.read_dir().unwrap() {
        let text = std::fs::read_to_string(file.unwrap().path()).unwrap();
        for name in text.lines().filter_map(|line| line.strip_prefix("#include \"")) {
            assert!(library.join(name.trim_end_matches('"')).is_file(), "{name}");
        }
    }
}
