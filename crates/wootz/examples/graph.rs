//! Builds a residual block as a graph, and shows its sum and its relu fused into its convolution.

use wootz::graph::{Graph, Op, Options};
use wootz::{BinaryOp, DType, Device, Spec, UnaryOp, View, nn};

const CHANNELS: usize = 16;
const IMAGES: [usize; 4] = [1, CHANNELS, 8, 8];

fn main() -> wootz::Result<()> {
    let mut graph = Graph::new();
    let x = graph.input("x", &Spec::new(DType::F32, &IMAGES)?)?;
    let filters = vec![0.25_f32; CHANNELS * CHANNELS];
    let filters = graph.constant("filters", &View::new(&filters, &[CHANNELS, CHANNELS, 1, 1])?)?;
    let mixed = graph.apply(Op::from(nn::Operation::convolution()).named("mix"), &[x, filters])?;
    let sum = graph.apply(Op::from(BinaryOp::Add).named("skip"), &[mixed, x])?;
    let y = graph.apply(Op::from(UnaryOp::Relu).named("rectify"), &[sum])?;
    graph.output("y", y)?;

    let device = Device::best()?;
    let plan = graph.compile(&device, &Options::new())?;
    println!("{plan}");

    let ones = vec![1.0_f32; IMAGES.iter().product()];
    let outputs = plan.run(device.stream(), &[View::new(&ones, &IMAGES)?])?;
    assert_eq!(outputs[0].to_vec::<f32>()?, vec![5.0; ones.len()]);
    Ok(())
}
