//! `wootz einsum`

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use wootz::{Complex, DType, Device, DeviceKind, Operation, Order, RunOptions, Scalar, Tensor};

use crate::device::Planning;
use crate::error::{Result, bad_input};
use crate::{npy, progress};
use wootz::internal::OutputFile;

#[derive(Args)]
#[command(after_help = "Example: wootz einsum 'ij,jk->ik' a.npy b.npy -o c.npy")]
pub struct Options {
    /// In the language of numpy.einsum; quote it, or the shell takes the '>'
    subscripts: String,
    /// One .npy file for each operand
    #[arg(required = true, value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The .npy file to write; it may be one of the inputs
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Scale the result, as in 2, -0.5 or 1+2j
    #[arg(long, value_name = "NUMBER", value_parser = parse_scalar, allow_hyphen_values = true)]
    alpha: Option<Scalar>,
    /// Add this .npy file, which has the output's axes, to the result
    #[arg(long, value_name = "FILE")]
    add: Option<PathBuf>,
    /// Scale what is added [default: 1]
    #[arg(long, value_name = "NUMBER", value_parser = parse_scalar, allow_hyphen_values = true, requires = "add")]
    beta: Option<Scalar>,
    /// The output's element type [default: the inputs' promoted type]
    #[arg(long, value_name = "TYPE")]
    dtype: Option<DType>,
    /// The output's memory order
    #[arg(long, ignore_case = true, default_value = "c")]
    order: MemoryOrder,
    #[command(flatten)]
    planning: Planning,
}

#[derive(Clone, Copy, ValueEnum)]
enum MemoryOrder {
    C,
    F,
}

fn parse_scalar(text: &str) -> Result<Scalar, &'static str> {
    (text.parse::<i64>().map(Scalar::from))
        .or_else(|_| text.parse::<u64>().map(Scalar::from))
        .or_else(|_| text.parse::<f64>().map(Scalar::from))
        .or_else(|_| text.parse::<Complex<f64>>().map(Scalar::from))
        .map_err(|_| "not a number such as 2, -0.5 or 1+2j")
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(dtype) = options.dtype.filter(|&dtype| npy::type_code(dtype).is_none()) {
        return Err(bad_input!("a .npy file cannot hold {dtype}"));
    }
    let device = options.planning.placement.open_device()?;
    let file = OutputFile::check(&options.output)?;
    let order = match options.order {
        MemoryOrder::C => Order::RowMajor,
        MemoryOrder::F => Order::ColumnMajor,
    };
    let result = compute(options, &device, order)?;
    let result = move_to(result, &Device::cpu()?)?;
    Ok(file.write(|to| npy::write(to, result, order))?)
}

fn compute(options: &Options, device: &Device, order: Order) -> Result<Tensor> {
    let load = |path: &PathBuf| move_to(npy::read(path)?, device);
    let inputs = options.inputs.iter().chain(&options.add).map(load).collect::<Result<Vec<_>>>()?;

    let mut operation =
        options.planning.apply_to(Operation::einsum(&options.subscripts)).output_order(order);
    let mut scales = RunOptions::new().alpha(options.alpha.unwrap_or(Scalar::ONE));
    if let Some(dtype) = options.dtype {
        operation = operation.output_dtype(dtype);
    }
    if options.add.is_some() {
        operation = operation.with_addend();
        scales = scales.beta(options.beta.unwrap_or(Scalar::ONE));
    }

    const STEPS: u64 = 1000;
    let bar = progress::bar(STEPS, format!("computing on {device}"));
    let plan = operation.plan(device, &inputs)?;
    let stream = device.stream();
    let mut output = Tensor::zeros(stream, plan.output())?;
    let mut waited = Ok(());
    let mut report = |share: f64| {
        if waited.is_ok() {
            waited = stream.synchronize();
        }
        bar.set_position((share * STEPS as f64) as u64);
    };
    let views: Vec<_> = inputs.iter().map(Tensor::view).collect();
    plan.run_with(stream, &views, output.view_mut(), scales.progress(&mut report))?;
    waited?;
    Ok(output)
}

fn move_to(tensor: Tensor, device: &Device) -> Result<Tensor> {
    let on_host = [tensor.stream().device().kind(), device.kind()] == [DeviceKind::Cpu; 2];
    Ok(if on_host { tensor } else { tensor.copy_to(device.stream())? })
}
