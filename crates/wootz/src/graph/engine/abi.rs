//! The structs of `wootz_plugin.h`, and a graph as them.

use std::ffi::{CStr, CString, c_char, c_void};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use wootz_core::DeviceInfo;

use crate::graph::{Graph, Value};
use crate::{Result, Tensor};

pub const VERSION: u32 = 1;

/// Null, or what went wrong.
pub type Message = *const c_char;

#[repr(C)]
struct List<T> {
    count: usize,
    first: *const T,
}

#[repr(C)]
struct CTensor {
    dtype: *const c_char,
    shape: List<usize>,
    is_constant: i32,
    data: *const u8,
}

#[repr(C)]
struct CNode {
    name: *const c_char,
    op: *const c_char,
    attributes: *const c_char,
    inputs: List<usize>,
    outputs: List<usize>,
}

#[repr(C)]
pub struct CGraph {
    struct_size: usize,
    device: *const c_char,
    architecture: *const c_char,
    knobs: *const *const c_char,
    tensors: List<*const CTensor>,
    nodes: List<*const CNode>,
    inputs: List<usize>,
    outputs: List<usize>,
}

#[repr(C)]
pub struct CKnob {
    pub name: *const c_char,
    pub help: *const c_char,
    pub default_value: *const c_char,
    pub kind: i32,
    pub least: f64,
    pub most: f64,
}

pub type Choose = unsafe extern "C" fn(*const CGraph, *mut u32) -> Message;
pub type Compile = unsafe extern "C" fn(*const CGraph, *mut *mut c_void, *mut usize) -> Message;
pub type Run =
    unsafe extern "C" fn(*mut c_void, *const *const u8, *const *mut u8, *mut u8, usize) -> Message;
pub type Release = unsafe extern "C" fn(*mut c_void);

#[repr(C)]
pub struct CEngine {
    pub struct_size: usize,
    pub name: *const c_char,
    pub rank: i32,
    pub can_be_recorded: i32,
    pub knob_count: usize,
    pub knobs: *const *const CKnob,
    pub choose: Option<Choose>,
    pub compile: Option<Compile>,
    pub run: Option<Run>,
    pub release: Option<Release>,
}

/// # Safety
/// `text` is null or a C string.
pub unsafe fn text(text: *const c_char) -> Option<String> {
    // SAFETY: the caller vouches for it.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}

/// Some nodes of a graph, with what they read from outside and what is wanted of them.
pub struct Part {
    pub nodes: Vec<usize>,
    pub inputs: Vec<Value>,
    pub outputs: Vec<Value>,
}

/// Owns what a [`CGraph`] points at. Moving a string or a vector leaves its contents in place.
#[derive(Default)]
struct Memory {
    texts: Vec<CString>,
    lists: Vec<Vec<usize>>,
    constants: Vec<Arc<Tensor>>,
}

impl Memory {
    fn text(&mut self, text: &str) -> *const c_char {
        self.texts.push(CString::new(text.replace('\0', " ")).unwrap_or_default());
        self.texts[self.texts.len() - 1].as_ptr()
    }

    fn list(&mut self, items: impl IntoIterator<Item = usize>) -> List<usize> {
        self.lists.push(items.into_iter().collect());
        list(&self.lists[self.lists.len() - 1])
    }
}

fn list<T>(items: &[T]) -> List<T> {
    List { count: items.len(), first: items.as_ptr() }
}

fn pointers<T>(items: &[T]) -> Vec<*const T> {
    items.iter().map(std::ptr::from_ref).collect()
}

impl Part {
    pub fn describe<T>(
        &self,
        graph: &Graph,
        device: &DeviceInfo,
        knobs: &[String],
        with_data: bool,
        call: impl FnOnce(&CGraph) -> T,
    ) -> Result<T> {
        let (mut memory, mut tensors, mut nodes) = (Memory::default(), Vec::new(), Vec::new());
        let mut positions = FxHashMap::default();
        for &value in
            self.inputs.iter().chain(self.nodes.iter().flat_map(|&node| &graph.nodes[node].outputs))
        {
            let data = graph
                .constant_of(value)
                .filter(|_| with_data)
                .map(|constant| constant.original())
                .transpose()?;
            positions.insert(value, tensors.len());
            tensors.push(CTensor {
                dtype: memory.text(graph.dtype(value).name()),
                shape: memory.list(graph.shape(value).iter().copied()),
                is_constant: graph.is_constant(value).into(),
                data: data.as_ref().map_or(std::ptr::null(), |data| data.first_byte()),
            });
            memory.constants.extend(data);
        }
        let numbered =
            |values: &[Value]| Vec::from_iter(values.iter().map(|value| positions[value]));
        for node in self.nodes.iter().map(|&node| &graph.nodes[node]) {
            let (op, attributes) = node.kind.spell();
            nodes.push(CNode {
                name: memory.text(&node.name),
                op: memory.text(op),
                attributes: memory.text(&serde_json::Value::from(attributes.0).to_string()),
                inputs: memory.list(numbered(&node.inputs)),
                outputs: memory.list(numbered(&node.outputs)),
            });
        }
        let knobs = Vec::from_iter(knobs.iter().map(|value| memory.text(value)));
        let (tensors, nodes) = (pointers(&tensors), pointers(&nodes));
        Ok(call(&CGraph {
            struct_size: size_of::<CGraph>(),
            device: memory.text(&device.to_string()),
            architecture: memory.text(&device.architecture),
            knobs: knobs.as_ptr(),
            tensors: list(&tensors),
            nodes: list(&nodes),
            inputs: memory.list(numbered(&self.inputs)),
            outputs: memory.list(numbered(&self.outputs)),
        }))
    }
}
