//! `wootz run`

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;

use clap::Args;
use wootz::graph::{self, Graph, KernelTime, Plan};
use wootz::internal::OutputFile;
use wootz::onnx::Model;
use wootz::{DType, Device, Operation, Order, Precision, Spec, Tensor, View};

use crate::device::{Placement, precisions};
use crate::error::{Result, bad_input, in_file};
use crate::{npy, progress};

#[derive(Args)]
#[command(after_help = "Example: wootz run model.onnx --input x=image.npy -o results")]
pub struct Options {
    /// An ONNX model, or a .json graph of wootz or hipDNN
    model: PathBuf,
    /// One for each input; with none, the model's inputs and outputs are listed
    #[arg(short, long = "input", value_name = "NAME=FILE", value_parser = parse_pair)]
    inputs: Vec<(String, String)>,
    /// The folder for one NAME.npy for each output
    #[arg(short, long, value_name = "FOLDER")]
    output: Option<PathBuf>,
    /// Print each kernel's time, with the nodes that it computes
    #[arg(long)]
    profile: bool,
    /// Print the kernels, what was fused, and the memory
    #[arg(long)]
    explain: bool,
    /// Draw the kernels, in Graphviz's DOT language
    #[arg(long, value_name = "FILE")]
    dot: Option<PathBuf>,
    #[command(flatten)]
    placement: Placement,
    /// That of the f32 products; on a GPU, f16 and bf16 also store their results so
    #[arg(long, default_value_t, value_parser = precisions(), ignore_case = true)]
    precision: Precision,
    /// Load the engines in this folder, besides those of WOOTZ_PLUGIN_PATH
    #[arg(long, value_name = "FOLDER")]
    plugins: Vec<PathBuf>,
    /// Offer the graph to this engine alone
    #[arg(long, value_name = "NAME")]
    engine: Option<String>,
    /// Set an engine's knob, as in wootz.fuse=0
    #[arg(long = "knob", value_name = "NAME=VALUE", value_parser = parse_pair)]
    knobs: Vec<(String, String)>,
}

fn parse_pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.into(), value.into())).ok_or("it has no =")
}

pub fn run(options: &Options) -> Result<()> {
    let mut settings = graph::Options::new().precision(options.precision);
    settings = options.plugins.iter().fold(settings, graph::Options::plugin_folder);
    settings = options.engine.iter().fold(settings, |settings, name| settings.engine(name));
    settings =
        options.knobs.iter().fold(settings, |settings, (name, value)| settings.knob(name, value));
    let device = options.placement.open_device()?;
    let read = |(_, path): &(String, String)| npy::read(path.as_ref());
    let tensors: Vec<_> = options.inputs.iter().map(read).collect::<Result<_>>()?;
    let names = options.inputs.iter().map(|(name, _)| name.as_str());
    let inputs = Vec::from_iter(names.zip(tensors.iter().map(Tensor::view)));
    let has_work =
        options.output.is_some() || options.profile || options.explain || options.dot.is_some();

    if options.model.extension().is_some_and(|end| end.eq_ignore_ascii_case("json")) {
        let graph = Graph::load(&options.model)?;
        let described =
            |(name, spec): (&str, &Spec)| format!("{name:?}: {} {:?}", spec.dtype(), spec.shape());
        if !has_work && inputs.is_empty() {
            return list(graph.inputs().map(described), graph.outputs().map(described));
        }
        let plan = graph.compile(&device, &settings)?;
        return execute(options, &plan, &plan.in_order(&inputs)?);
    }
    let model = Model::load(&options.model, &device, &settings)?;
    if !has_work && inputs.is_empty() {
        let [inputs, outputs] =
            [model.inputs(), model.outputs()].map(|ports| ports.iter().map(ToString::to_string));
        return list(inputs, outputs);
    }
    let (mut seed, bar) = ([0], progress::bar(1, format!("compiling for {device}")));
    let (plan, inputs) = model.bind(device.stream(), &inputs, &mut seed)?;
    drop(bar);
    execute(options, &plan, &inputs)
}

fn list(inputs: impl Iterator<Item = String>, outputs: impl Iterator<Item = String>) -> Result<()> {
    let mut lines = inputs.map(|port| ("input", port)).chain(outputs.map(|port| ("output", port)));
    Ok(lines.try_for_each(|(side, port)| writeln!(io::stdout(), "{side} {port}"))?)
}

fn execute(options: &Options, plan: &Plan, inputs: &[View<'_>]) -> Result<()> {
    let device = plan.device();
    let (stream, mut stdout) = (device.stream(), io::stdout().lock());
    if options.explain {
        writeln!(stdout, "{plan}")?;
    }
    if let Some(path) = &options.dot {
        OutputFile::check(path)?.write(|to| to.write_all(plan.to_dot().as_bytes()))?;
    }
    if options.profile {
        report(&mut stdout, &plan.profile(stream, inputs)?)?;
    }
    let Some(folder) = &options.output else {
        let is_done = options.explain || options.profile || options.dot.is_some();
        return if is_done {
            Ok(())
        } else {
            Err(bad_input!("give -o, --profile, --explain or --dot"))
        };
    };
    std::fs::create_dir_all(folder).map_err(in_file(folder))?;
    let mut taken = HashSet::new();
    let paths =
        Vec::from_iter(plan.outputs().map(|(name, _)| folder.join(file_name(name, &mut taken))));
    let files: Vec<_> =
        paths.iter().map(|path| OutputFile::check(path)).collect::<Result<_, _>>()?;
    let host = Device::cpu()?;
    for (file, tensor) in files.into_iter().zip(plan.run(stream, inputs)?) {
        let dtype = if tensor.dtype() == DType::Bf16 { DType::F32 } else { tensor.dtype() };
        let packed = Operation::einsum("...").output_dtype(dtype);
        let packed = packed.run(host.stream(), &[tensor.copy_to(host.stream())?.view()])?;
        file.write(|to| npy::write(to, packed, Order::RowMajor))?;
    }
    Ok(())
}

/// A model's name for an output may hold a path, and two may differ only in letter case.
fn file_name(output: &str, taken: &mut HashSet<String>) -> String {
    const LONGEST: usize = 200;
    let mut stem =
        output.replace(|one: char| one.is_control() || r#"/\:*?"<>|"#.contains(one), "_");
    stem.truncate(stem.floor_char_boundary(LONGEST));
    let mut candidates =
        (1..).map(
            |count| if count == 1 { format!("{stem}.npy") } else { format!("{stem}-{count}.npy") },
        );
    candidates.find(|name| taken.insert(name.to_lowercase())).expect("the numbers do not end")
}

fn report(to: &mut impl Write, kernels: &[KernelTime]) -> io::Result<()> {
    let total: f64 = kernels.iter().map(|kernel| kernel.time.as_secs_f64()).sum();
    writeln!(to, "{:>10} {:>6}  kernel: nodes", "time, us", "share")?;
    for KernelTime { nodes, operation, time, .. } in kernels {
        let (seconds, nodes) = (time.as_secs_f64(), nodes.join(", "));
        writeln!(
            to,
            "{:10.1} {:5.1}%  {operation}: {}",
            seconds * 1e6,
            100.0 * seconds / total,
            nodes.escape_debug()
        )?;
    }
    writeln!(to, "{:10.1} in all", total * 1e6)
}
