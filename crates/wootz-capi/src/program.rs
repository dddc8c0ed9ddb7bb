//! Compiled graphs and ONNX models.

use std::cell::RefCell;
use std::ffi::{CString, c_char};

use wootz::graph::{self, Plan};
use wootz::onnx::{self, Extent, Model};
use wootz::{DType, Device, Result, Spec, Stream, Tensor, View};
use wootz_core::invalid;
use wootz_ffi::{Out, array, give, given, put, text};

use crate::graph::Builder;
use crate::options::Options;
use crate::status::{Status, c_string, call, destroy};
use crate::stream::{Streams, streams};
use crate::tensor::{check_room, give_all};
use crate::view::{self, RawView, number_of};

const OPEN: isize = -1;

#[repr(C)]
pub struct RawPort {
    name: *const c_char,
    dtype: i32,
    rank: isize,
    shape: *const isize,
}

#[derive(Default)]
struct Ports {
    list: Vec<RawPort>,
    /// What the list points into.
    names_and_shapes: Vec<(CString, Vec<isize>)>,
}

impl Ports {
    fn with(mut self, name: &str, dtype: Option<DType>, shape: Option<Vec<isize>>) -> Self {
        let rank = shape.as_ref().map_or(OPEN, |shape| shape.len() as isize);
        self.names_and_shapes.push((c_string(name), shape.unwrap_or_default()));
        let (name, shape) = &self.names_and_shapes[self.list.len()];
        self.list.push(RawPort {
            name: name.as_ptr(),
            dtype: number_of(dtype),
            rank,
            shape: shape.as_ptr(),
        });
        self
    }

    fn of_graph<'a>(ports: impl Iterator<Item = (&'a str, &'a Spec)>) -> Self {
        ports.fold(Self::default(), |all, (name, spec)| {
            let shape = spec.shape().iter().map(|&extent| extent as isize);
            all.with(name, Some(spec.dtype()), Some(shape.collect()))
        })
    }

    fn of_model(ports: &[onnx::Port]) -> Self {
        let number = |extent: &Extent| {
            if let Extent::Fixed(fixed) = *extent { fixed as isize } else { OPEN }
        };
        ports.iter().fold(Self::default(), |all, port| {
            all.with(
                port.name(),
                port.dtype(),
                port.shape().map(|shape| shape.iter().map(number).collect()),
            )
        })
    }

    fn put_count(&self, count: Out<'_, usize>) -> Result<()> {
        put("the place for the count", count, self.list.len())
    }

    fn put_one(&self, side: &str, index: usize, port: Out<'_, *const RawPort>) -> Result<()> {
        let missing =
            || invalid!("there is no {side} {index}; the program has {}", self.list.len());
        put("the place for the port", port, self.list.get(index).ok_or_else(missing)?)
    }
}

enum Source {
    Graph(Plan),
    Model(Box<Model>),
}

pub struct Program {
    source: Source,
    inputs: Ports,
    outputs: Ports,
}

impl Program {
    /// Calls `work` with the plan for these inputs, and with the inputs that it takes.
    fn with_plan(
        &self,
        stream: &Stream,
        inputs: &[View<'_>],
        work: impl FnOnce(&Plan, &[View<'_>]) -> Result<()>,
    ) -> Result<()> {
        let model = match &self.source {
            Source::Graph(plan) => return work(plan, inputs),
            Source::Model(model) => model,
        };
        if inputs.len() != model.inputs().len() {
            return Err(invalid!(
                "the model takes {} inputs, not {}",
                model.inputs().len(),
                inputs.len()
            ));
        }
        let names = model.inputs().iter().map(onnx::Port::name);
        let (named, mut seed) = (Vec::from_iter(names.zip(inputs.iter().cloned())), [0]);
        let (plan, inputs) = model.bind(stream, &named, &mut seed)?;
        work(&plan, &inputs)
    }
}

fn load(
    stream: Option<&Streams>,
    options: Option<&Options>,
    program: Out<'_, Box<Program>>,
    how: impl FnOnce(&Device, &graph::Options) -> Result<Model>,
) -> Status {
    call(|| {
        let options = options.cloned().unwrap_or_default();
        let model = how(&streams(stream)?.own.device(), &options.graph)?;
        let model = options.cache_size.into_iter().fold(model, Model::with_cache_size);
        let [inputs, outputs] = [model.inputs(), model.outputs()].map(Ports::of_model);
        give(
            "the place for the program",
            program,
            Program { source: Source::Model(model.into()), inputs, outputs },
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn wootz_graph_compile(
    graph: Option<&Builder>,
    stream: Option<&Streams>,
    options: Option<&Options>,
    program: Out<'_, Box<Program>>,
) -> Status {
    call(|| {
        let (device, options) =
            (streams(stream)?.own.device(), options.cloned().unwrap_or_default());
        let plan = given("the graph", graph)?.graph.compile(&device, &options.graph)?;
        let (inputs, outputs) = (Ports::of_graph(plan.inputs()), Ports::of_graph(plan.outputs()));
        give(
            "the place for the program",
            program,
            Program { source: Source::Graph(plan), inputs, outputs },
        )
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_onnx_load(
    path: *const c_char,
    stream: Option<&Streams>,
    options: Option<&Options>,
    program: Out<'_, Box<Program>>,
) -> Status {
    load(stream, options, program, |device, options| {
        // SAFETY: the caller gives a C string.
        Model::load(unsafe { text("the path", path) }?, device, options)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_onnx_load_bytes(
    bytes: *const u8,
    size: usize,
    stream: Option<&Streams>,
    options: Option<&Options>,
    program: Out<'_, Box<Program>>,
) -> Status {
    load(stream, options, program, |device, options| {
        // SAFETY: the caller gives so many bytes.
        Model::from_bytes(unsafe { array("the model", bytes, size) }?, device, options)
    })
}

#[unsafe(no_mangle)]
extern "C" fn wootz_program_input_count(
    program: Option<&Program>,
    count: Out<'_, usize>,
) -> Status {
    call(|| given("the program", program)?.inputs.put_count(count))
}

#[unsafe(no_mangle)]
extern "C" fn wootz_program_output_count(
    program: Option<&Program>,
    count: Out<'_, usize>,
) -> Status {
    call(|| given("the program", program)?.outputs.put_count(count))
}

#[unsafe(no_mangle)]
extern "C" fn wootz_program_input(
    program: Option<&Program>,
    index: usize,
    port: Out<'_, *const RawPort>,
) -> Status {
    call(|| given("the program", program)?.inputs.put_one("input", index, port))
}

#[unsafe(no_mangle)]
extern "C" fn wootz_program_output(
    program: Option<&Program>,
    index: usize,
    port: Out<'_, *const RawPort>,
) -> Status {
    call(|| given("the program", program)?.outputs.put_one("output", index, port))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_program_run_into(
    program: Option<&Program>,
    stream: Option<&Streams>,
    input_count: usize,
    inputs: *const RawView,
    output_count: usize,
    outputs: *const RawView,
) -> Status {
    // SAFETY: the caller gives the elements that it describes.
    call(|| unsafe {
        let (program, streams) = (given("the program", program)?, streams(stream)?);
        let mut outputs = view::outputs(streams, output_count, outputs)?;
        program.with_plan(
            &streams.own,
            &view::inputs(streams, input_count, inputs)?,
            |plan, inputs| plan.run_into(&streams.own, inputs, &mut outputs),
        )
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_program_run(
    program: Option<&Program>,
    stream: Option<&Streams>,
    input_count: usize,
    inputs: *const RawView,
    output_count: usize,
    outputs: *mut *mut Tensor,
) -> Status {
    // SAFETY: the caller gives the elements that it describes, and room for the outputs.
    call(|| unsafe {
        let (program, streams) = (given("the program", program)?, streams(stream)?);
        check_room(output_count, outputs, program.outputs.list.len())?;
        program.with_plan(
            &streams.own,
            &view::inputs(streams, input_count, inputs)?,
            |plan, inputs| give_all(outputs, plan.run(&streams.own, inputs)?),
        )
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_program_explain(
    program: Option<&Program>,
    stream: Option<&Streams>,
    input_count: usize,
    inputs: *const RawView,
    text: Out<'_, *const c_char>,
) -> Status {
    thread_local! {
        static LAST: RefCell<CString> = RefCell::default();
    }
    call(|| {
        let (program, streams) = (given("the program", program)?, streams(stream)?);
        // SAFETY: the caller gives the elements that it describes.
        let inputs = unsafe { view::inputs(streams, input_count, inputs) }?;
        program.with_plan(&streams.own, &inputs, |plan, _| {
            LAST.set(c_string(&plan.to_string()));
            put("the place for the text", text, LAST.with_borrow(|last| last.as_ptr()))
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn wootz_program_destroy(program: Option<Box<Program>>) {
    destroy(program);
}
