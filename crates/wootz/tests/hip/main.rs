//! AMD's back end against a stand-in for ROCm, which checks every call and hands its kernels to
//! the emulator. It is a program of its own, because a process has one HIP runtime.
#![cfg(all(target_os = "linux", feature = "hip", feature = "tensor"))]

mod stand_in;

use std::sync::Arc;
use std::time::Duration;

use stand_in::StandIn;
use wootz::{
    DType, Device, DeviceKind, Error, Operation, RunOptions, Spec, Stream, Tensor, Workspace,
};
use wootz_core::PlanOptions;
use wootz_gpu::Gpu;
use wootz_reference::{check, problems};

/// The stand-in's devices.
const INSTINCT: usize = 0;
const RADEON: usize = 1;
const UNKNOWN_TO_THE_COMPILER: usize = 2;

const TRANSPOSED: [f32; 6] = [1.0, 4.0, 2.0, 5.0, 3.0, 6.0];

fn upload(stream: &Stream) -> Tensor {
    Tensor::from_slice(stream, &[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], &[2, 3]).unwrap()
}

fn transpose(stream: &Stream, matrix: &Tensor) -> wootz::Result<Tensor> {
    Operation::einsum("ij->ji").run(stream, &[matrix.view()])
}

#[test]
fn devices_are_listed_described_and_diagnosed() {
    let Some(_stand_in) = StandIn::get() else { return };
    assert!(Device::list().ends_with(&["hip:0", "hip:1", "hip:2"].map(String::from)));
    let device: Device = " HIP:1".parse().unwrap();
    assert_eq!((device.kind(), device.ordinal()), (DeviceKind::Hip, RADEON));
    assert_eq!(format!("{device} {}", device.name()), "hip:1 Stand-in Radeon");
    let device: Device = "hip".parse().unwrap();
    assert_eq!((device.architecture(), device.parallelism()), ("gfx942", 3));
    let error = Device::hip(3).unwrap_err().to_string();
    assert!(error.contains("there is no hip:3: the HIP runtime sees 3 GPUs"), "{error}");

    let findings = wootz_gpu::diagnose();
    let folder = stand_in::folder().display().to_string();
    for (subject, found, words) in [
        ("HIP runtime", true, &*format!("HIP 7.1 in {folder}")),
        ("hipRTC", true, "libhiprtc.so.7, for 2 architectures"),
        ("hip:0", true, "Stand-in Instinct, gfx942, 3 multiprocessors"),
        ("hip:2", false, "cannot compile for gfx1399"),
    ] {
        let finding = findings.iter().find(|finding| finding.subject == subject).unwrap();
        assert!(finding.found == found && finding.detail.contains(words), "{finding:?}");
    }
}

#[test]
fn the_targets_are_listed_whether_or_not_the_compiler_knows_them() {
    let Some(_stand_in) = StandIn::get() else { return };
    let targets = wootz_gpu::architectures().unwrap();
    assert_eq!(Vec::from_iter(targets.iter().take(3)), ["gfx1100", "gfx1399", "gfx942"]);
}

#[test]
fn a_pointer_tells_its_gpu() {
    let Some(_stand_in) = StandIn::get() else { return };
    let tensor = upload(Device::hip(RADEON).unwrap().stream());
    let gpu_of = |pointer: *const u8| wootz::internal::gpu_of(Some(pointer.cast()));
    assert_eq!(gpu_of(tensor.view().as_ptr().wrapping_add(8)), Some((DeviceKind::Hip, RADEON)));
    assert_eq!(gpu_of(TRANSPOSED.as_ptr().cast()), None);
}

#[test]
fn a_gpu_that_the_compiler_does_not_know_is_refused() {
    let Some(_stand_in) = StandIn::get() else { return };
    let unchecked = Device::from_backend(Arc::new(Gpu::hip(UNKNOWN_TO_THE_COMPILER).unwrap()));
    let planning = transpose(unchecked.stream(), &upload(unchecked.stream())).map(drop);
    for outcome in [Device::hip(UNKNOWN_TO_THE_COMPILER).map(drop), planning] {
        let Err(Error::Unavailable(reason)) = outcome else { panic!("{outcome:?}") };
        assert!(reason.contains("cannot compile for gfx1399"), "{reason}");
        assert!(reason.ends_with("It knows gfx942, gfx1100"), "{reason}");
    }
}

#[test]
fn each_engine_matches_the_reference_on_the_device_that_was_asked_for() {
    let Some(stand_in) = StandIn::get() else { return };
    stand_in.set_current_device(2);
    let modules = stand_in.modules();
    for (ordinal, subscripts, extents) in [
        (INSTINCT, "ak,kb->ab", "a=64,b=64,k=2048"),
        (INSTINCT, "ab->a", "a=70,b=300"),
        (RADEON, "ka,bk->ab", "a=200,b=136,k=96"),
        (RADEON, "abc->cba", "a=68,b=3,c=76"),
    ] {
        let gpu = Gpu::hip(ordinal).unwrap();
        let problem = problems::einsum(subscripts, extents, DType::Bf16).unwrap();
        check(&gpu, &problem, &PlanOptions::default(), 1).unwrap();
        assert!(stand_in.modules() > modules);
        assert_eq!(stand_in.current_device(), 2, "the caller's device is left as it was");
    }
    assert_eq!(stand_in.modules(), modules, "kernels are unloaded with their GPU");
}

#[test]
fn a_plan_of_several_steps_is_queued_without_waiting() {
    let Some(stand_in) = StandIn::get() else { return };
    let device = Device::hip(INSTINCT).unwrap();
    let stream = Stream::new(&device).unwrap();
    let matrix = upload(&stream);
    let inputs = [matrix.view(), matrix.view(), matrix.view()];
    let plan = Operation::einsum("ij,kj,kl->il").plan(&device, &inputs).unwrap();
    let mut workspace = Workspace::new(&stream, plan.workspace_size()).unwrap();
    let mut product = Tensor::zeros(&stream, plan.output()).unwrap();
    stream.synchronize().unwrap();

    let (before, options) = (stand_in.kernels_run(), RunOptions::new().workspace(&mut workspace));
    plan.run_with(&stream, &inputs, product.view_mut(), options).unwrap();
    assert_eq!(stand_in.kernels_run(), before);
    let expected = [142.0, 188.0, 234.0, 340.0, 449.0, 558.0];
    assert_eq!(product.to_vec::<f32>().unwrap(), expected);
    assert_eq!(stand_in.kernels_run(), before + 2);
    let at_once = wootz::einsum("ij,kj,kl->il", &inputs).unwrap();
    assert_eq!(at_once.to_vec::<f32>().unwrap(), expected);
}

#[test]
fn memory_outlives_the_work_that_another_stream_has_queued_on_it() {
    let Some(_stand_in) = StandIn::get() else { return };
    let device = Device::hip(RADEON).unwrap();
    let (home, other) = (Stream::new(&device).unwrap(), Stream::new(&device).unwrap());
    let matrix = upload(&home);
    let transposed = transpose(&other, &matrix).unwrap();
    drop(matrix);
    let copy = transposed.copy_to(&home).unwrap();
    assert_eq!(copy.to_vec::<f32>().unwrap(), TRANSPOSED);
}

#[test]
fn timing_covers_the_queued_work_and_nothing_before_it() {
    let Some(_stand_in) = StandIn::get() else { return };
    let device = Device::hip(RADEON).unwrap();
    let stream = Stream::new(&device).unwrap();
    let matrix = upload(&stream);
    let mut results = vec![transpose(&stream, &matrix).unwrap()];
    let mut work = || (0..3).try_for_each(|_| transpose(&stream, &matrix).map(|t| results.push(t)));
    let time = device.backend().time(stream.backend_stream(), &mut work).unwrap();
    assert_eq!(time, Duration::from_millis(3));
}

#[test]
fn a_failed_call_is_an_error_that_names_it_and_leaves_the_device_usable() {
    let Some(stand_in) = StandIn::get() else { return };
    let device = Device::from_backend(Arc::new(Gpu::hip(RADEON).unwrap()));
    let (stream, matrix) = (device.stream(), upload(device.stream()));
    for call in
        [c"hipModuleLoadData", c"hipModuleGetFunction", c"hipMalloc", c"hipModuleLaunchKernel"]
    {
        stand_in.doom(call);
        let error = transpose(stream, &matrix).unwrap_err().to_string();
        assert!(error.contains(call.to_str().unwrap()), "{error}");
        assert!(error.contains("invalid argument (HIP error 1)"), "{error}");
    }
    let huge = Tensor::zeros(stream, &Spec::new(DType::F32, &[1 << 40]).unwrap());
    assert!(matches!(huge, Err(Error::OutOfMemory { .. })), "{huge:?}");
    assert_eq!(transpose(stream, &matrix).unwrap().to_vec::<f32>().unwrap(), TRANSPOSED);
}

#[test]
#[cfg(feature = "graph")]
fn a_graph_is_recorded_once_and_outlives_its_plan() {
    use wootz::graph::{Graph, Op, Options};

    let Some(stand_in) = StandIn::get() else { return };
    let device = Device::hip(RADEON).unwrap();
    let (stream, mut graph) = (Stream::new(&device).unwrap(), Graph::new());
    let matrix = upload(&stream);
    let x = graph.input("x", matrix.spec()).unwrap();
    let sums = graph.apply(Op::reduce(wootz::ReduceOp::Sum, &[0]), &[x]).unwrap();
    let y = graph.apply(wootz::BinaryOp::Sub, &[sums, x]).unwrap();
    graph.output("y", y).unwrap();
    let (plan, before) =
        (graph.compile(&device, &Options::new()).unwrap(), stand_in.replays_queued());
    let once = plan.run(&stream, &[matrix.view()]).unwrap().remove(0);
    let twice = plan.run(&stream, &[once.view()]).unwrap().remove(0);
    assert_eq!(stand_in.replays_queued(), before + 2);
    drop(plan);
    assert_eq!(once.to_vec::<f32>().unwrap(), [4.0, 5.0, 6.0, 1.0, 2.0, 3.0]);
    assert_eq!(twice.to_vec::<f32>().unwrap(), matrix.to_vec::<f32>().unwrap());
}
