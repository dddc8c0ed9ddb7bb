//! The builder of graphs.

use std::ffi::c_char;

use wootz::Result;
use wootz::graph::{Graph, Op, Value};
use wootz_core::invalid;
use wootz_ffi::{Out, array, give, given, put, put_all, text};

use crate::status::{Status, call, destroy};
use crate::view::RawView;

pub struct Builder {
    pub graph: Graph,
    /// A `wootz_value` counts these from 1, so that a zeroed one is refused.
    values: Vec<Value>,
}

impl Builder {
    fn value(&self, number: usize) -> Result<Value> {
        let known = self.values.get(number.wrapping_sub(1));
        known.copied().ok_or_else(|| invalid!("{number} is no value of this graph"))
    }

    fn number(&mut self, value: Value) -> usize {
        self.values.push(value);
        self.values.len()
    }
}

/// Adds one value, unless there is nowhere to put its number.
fn add(
    graph: Option<&mut Builder>,
    to: Out<'_, usize>,
    how: impl FnOnce(&mut Graph) -> Result<Value>,
) -> Status {
    call(|| {
        let (builder, to) = (given("the graph", graph)?, given("the place for the value", to)?);
        let value = how(&mut builder.graph)?;
        to.write(builder.number(value));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn wootz_graph_create(graph: Out<'_, Box<Builder>>) -> Status {
    call(|| give("the place for the graph", graph, Builder { graph: Graph::new(), values: vec![] }))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_graph_load(path: *const c_char, graph: Out<'_, Box<Builder>>) -> Status {
    call(|| {
        // SAFETY: the caller gives a C string.
        let loaded = Graph::load(unsafe { text("the path", path) }?)?;
        give("the place for the graph", graph, Builder { graph: loaded, values: vec![] })
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_graph_save(graph: Option<&Builder>, path: *const c_char) -> Status {
    // SAFETY: the caller gives a C string.
    call(|| given("the graph", graph)?.graph.save(unsafe { text("the path", path) }?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_graph_input(
    graph: Option<&mut Builder>,
    name: *const c_char,
    like: Option<&RawView>,
    value: Out<'_, usize>,
) -> Status {
    // SAFETY: the caller gives a C string and a view.
    add(graph, value, |graph| unsafe {
        graph.input(text("the name", name)?, &given("the view", like)?.spec()?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_graph_constant(
    graph: Option<&mut Builder>,
    name: *const c_char,
    elements: Option<&RawView>,
    value: Out<'_, usize>,
) -> Status {
    // SAFETY: the caller gives a C string, and a view of the host's memory.
    add(graph, value, |graph| unsafe {
        let host = wootz_ffi::host()?;
        graph.constant(text("the name", name)?, &given("the view", elements)?.read(host.stream())?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_graph_apply(
    graph: Option<&mut Builder>,
    name: *const c_char,
    operation: Option<&Op>,
    input_count: usize,
    inputs: *const usize,
    output_count: usize,
    outputs: *mut usize,
) -> Status {
    // SAFETY: the caller gives a C string or null, so many inputs, and room for so many outputs.
    call(|| unsafe {
        let (builder, op) =
            (given("the graph", graph)?, given("the operation", operation)?.clone());
        let op = if name.is_null() { op } else { op.named(text("the name", name)?) };
        let inputs = array("the list of inputs", inputs, input_count)?;
        let inputs: Vec<_> = inputs.iter().map(|&one| builder.value(one)).collect::<Result<_>>()?;
        let values = builder.graph.apply_all(op, &inputs)?;
        if values.len() != output_count {
            return Err(invalid!("the node has {} outputs, not {output_count}", values.len()));
        }
        let numbers = Vec::from_iter(values.into_iter().map(|value| builder.number(value)));
        put_all("the list of outputs", outputs, &numbers)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_graph_output(
    graph: Option<&mut Builder>,
    name: *const c_char,
    value: usize,
) -> Status {
    call(|| {
        let builder = given("the graph", graph)?;
        // SAFETY: the caller gives a C string.
        builder.graph.output(unsafe { text("the name", name) }?, builder.value(value)?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn wootz_graph_describe(
    graph: Option<&Builder>,
    value: usize,
    like: Out<'_, RawView>,
) -> Status {
    call(|| {
        let builder = given("the graph", graph)?;
        let spec = builder.graph.spec(builder.value(value)?)?;
        put("the place for the view", like, RawView::new(spec, std::ptr::null_mut(), false))
    })
}

#[unsafe(no_mangle)]
extern "C" fn wootz_graph_destroy(graph: Option<Box<Builder>>) {
    destroy(graph);
}
