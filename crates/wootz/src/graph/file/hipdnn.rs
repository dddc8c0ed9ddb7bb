//! Graphs in hipDNN's JSON: forward convolution, matrix product, batch norm's inference, and pointwise nodes.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value as Json;
use wootz_core::invalid;

use super::Values;
use super::attributes::{Attributes, Field};
use crate::BinaryOp::{self, *};
use crate::graph::{Constant, Graph, Op, Value};
use crate::nn::{Activation, Operation};
use crate::steps::views::broadcast_shapes;
use crate::{DType, Layout, Result, Scalar, Spec, UnaryOp};

const NODE_TYPES: [&str; 4] = [
    "ConvolutionFwdAttributes",
    "PointwiseAttributes",
    "MatmulAttributes",
    "BatchnormInferenceAttributes",
];

struct Declared {
    name: String,
    /// None if it is left to inference.
    dtype: Option<DType>,
    dims: Vec<usize>,
    strides: Vec<isize>,
    is_virtual: bool,
    number: Option<Scalar>,
}

struct Reader {
    graph: Graph,
    tensors: BTreeMap<i64, Declared>,
    values: Values,
}

fn data_type(keys: &mut Attributes, key: &str) -> Result<Option<DType>> {
    let name = keys.take_or_default::<String>(key)?.trim().to_ascii_lowercase();
    Ok(Some(match &*name {
        "" | "unset" => return Ok(None),
        "float" => DType::F32,
        "half" => DType::F16,
        "double" => DType::F64,
        "boolean" => DType::Bool,
        _ => name.parse().map_err(|_| invalid!("the data type {name:?} is not supported"))?,
    }))
}

pub(super) fn read(mut keys: Attributes) -> Result<Graph> {
    let [io, intermediate, compute] = ["io", "intermediate", "compute"]
        .map(|kind| data_type(&mut keys, &format!("{kind}_data_type")));
    let (inherited, compute) = ([io?, intermediate?], compute?);
    let mut reader =
        Reader { graph: Graph::new(), tensors: BTreeMap::new(), values: Values::default() };
    for (at, mut entry) in keys.take::<Vec<Attributes>>("tensors")?.into_iter().enumerate() {
        reader
            .declare(&mut entry, inherited)
            .map_err(|error| error.within(format_args!("entry {at} of \"tensors\"")))?;
    }
    let mut nodes: Vec<Attributes> = keys.take("nodes")?;
    let types: Vec<String> =
        nodes.iter_mut().map(|node| node.take("type")).collect::<Result<_>>()?;
    let known =
        |name: &str| NODE_TYPES.iter().position(|known| known.eq_ignore_ascii_case(name.trim()));
    let unknown =
        BTreeSet::from_iter(types.iter().map(String::as_str).filter(|name| known(name).is_none()));
    if !unknown.is_empty() {
        let (unknown, known) = (Vec::from_iter(unknown).join(", "), NODE_TYPES.join(", "));
        return Err(invalid!(
            "these types of node are not supported: {unknown}. wootz reads {known}"
        ));
    }
    let outputs = nodes.iter().filter_map(|node| node.0.get("outputs")?.as_object());
    let written =
        BTreeSet::from_iter(outputs.flat_map(|outputs| outputs.values().filter_map(Json::as_i64)));
    reader.declare_inputs(&written)?;
    for (at, (mut node, kind)) in nodes.into_iter().zip(&types).enumerate() {
        let name = node
            .take::<Option<String>>("name")?
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| at.to_string());
        reader.graph.scope = Some(name.as_str().into());
        reader
            .node(known(kind).unwrap_or_default(), &mut node, compute)
            .map_err(|error| error.within(format_args!("{kind} {name:?}")))?;
    }
    reader.graph.scope = None;
    for (uid, tensor) in
        reader.tensors.iter().filter(|(uid, tensor)| written.contains(uid) && !tensor.is_virtual)
    {
        let value = reader.values.get(*uid)?;
        reader.graph.output_as(&tensor.name, value, tensor.layout(reader.graph.shape(value))?)?;
    }
    Ok(reader.graph)
}

impl Declared {
    fn layout(&self, shape: &[usize]) -> Result<Layout> {
        if self.strides.is_empty() {
            Layout::row_major(shape)
        } else {
            Layout::new(shape, &self.strides)
        }
    }
}

impl Reader {
    fn declare(&mut self, keys: &mut Attributes, inherited: [Option<DType>; 2]) -> Result<()> {
        let (uid, is_virtual): (i64, bool) = (keys.take("uid")?, keys.take_or_default("virtual")?);
        let number = match keys.0.remove("value") {
            Some(Json::Object(map)) => Attributes(map).take("value")?,
            other => Field::read(other.unwrap_or_default())?,
        };
        let tensor = Declared {
            name: keys.take_or_default("name")?,
            dtype: data_type(keys, "data_type")?.or(inherited[usize::from(is_virtual)]),
            dims: keys.take_or_default("dims")?,
            strides: keys.take_or_default("strides")?,
            is_virtual,
            number,
        };
        self.tensors
            .insert(uid, tensor)
            .map_or(Ok(()), |_| Err(invalid!("two tensors have the uid {uid}")))
    }

    /// In the order of their uids, which also stand in for names that are empty or repeated.
    fn declare_inputs(&mut self, written: &BTreeSet<i64>) -> Result<()> {
        let mut uses = BTreeMap::<String, usize>::from([(String::new(), 1)]);
        self.tensors.values().for_each(|tensor| *uses.entry(tensor.name.clone()).or_default() += 1);
        for (&uid, tensor) in &mut self.tensors {
            if uses[&tensor.name] > 1 {
                tensor.name = uid.to_string();
            }
            if written.contains(&uid) || tensor.is_virtual && tensor.number.is_none() {
                continue;
            }
            let dtype = tensor.dtype.ok_or_else(|| invalid!("tensor {uid} has no data type"))?;
            let value = match tensor.number {
                Some(number) => self.graph.scalar(number, dtype)?,
                None => self
                    .graph
                    .input(&tensor.name, &Spec::strided(dtype, tensor.layout(&tensor.dims)?))?,
            };
            self.values.define(uid, value)?;
        }
        Ok(())
    }

    fn cast(&mut self, value: Value, dtype: DType) -> Result<Value> {
        if self.graph.dtype(value) == dtype {
            Ok(value)
        } else {
            self.graph.apply(Op::cast(dtype), &[value])
        }
    }

    fn node(&mut self, kind: usize, node: &mut Attributes, compute: Option<DType>) -> Result<()> {
        let compute = data_type(node, "compute_data_type")?.or(compute).unwrap_or(DType::F32);
        let (mut inputs, mut outputs): (Attributes, Attributes) =
            (node.take("inputs")?, node.take("outputs")?);
        let uid = outputs
            .take(["y_tensor_uid", "out_0_tensor_uid", "c_tensor_uid", "y_tensor_uid"][kind])?;
        let declared =
            self.tensors.get(&uid).ok_or_else(|| invalid!("there is no tensor {uid}"))?;
        let (dims, dtype) = (declared.dims.clone(), declared.dtype);
        let mut input = |name: &str| self.values.get(inputs.take(&format!("{name}_tensor_uid"))?);
        let y = match NODE_TYPES[kind] {
            "ConvolutionFwdAttributes" => {
                let factors = [input("x")?, input("w")?];
                self.convolution(factors, &mut node.take("parameters")?, dtype)?
            }
            "MatmulAttributes" => {
                let factors = [input("a")?, input("b")?];
                self.graph.apply(
                    dtype.into_iter().fold(Operation::matmul(), Operation::output_dtype),
                    &factors,
                )?
            }
            "BatchnormInferenceAttributes" => {
                let x = input("x")?;
                let steps = [
                    (Sub, input("mean")?),
                    (Mul, input("inv_variance")?),
                    (Mul, input("scale")?),
                    (Add, input("bias")?),
                ];
                let x = self.cast(x, compute)?;
                steps
                    .into_iter()
                    .try_fold(x, |y, (op, parameter)| self.graph.apply(op, &[y, parameter]))?
            }
            _ => self.pointwise(&mut inputs, compute)?,
        };
        if !dims.is_empty() && dims != self.graph.shape(y) {
            return Err(invalid!(
                "tensor {uid} has the dims {dims:?}, but the result has {:?}",
                self.graph.shape(y)
            ));
        }
        let y = self.cast(y, dtype.unwrap_or(self.graph.dtype(y)))?;
        self.values.define(uid, y)
    }

    fn convolution(
        &mut self,
        [x, mut w]: [Value; 2],
        keys: &mut Attributes,
        dtype: Option<DType>,
    ) -> Result<Value> {
        let (before, after): (Vec<isize>, Vec<isize>) =
            (keys.take("pre_padding")?, keys.take("post_padding")?);
        if before.len() != after.len() {
            return Err(invalid!("the padding is {before:?} before, and {after:?} after"));
        }
        let (taps, channels) = (self.graph.shape(w).to_vec(), self.graph.shape(x).get(1).copied());
        match &*keys.take_or_default::<String>("conv_mode")?.trim().to_ascii_uppercase() {
            "" | "CROSS_CORRELATION" => {}
            "CONVOLUTION" => {
                for (axis, &extent) in taps.iter().enumerate().skip(2) {
                    w = self.graph.apply(
                        Op::slice(axis as isize, extent.saturating_sub(1), extent, -1),
                        &[w],
                    )?;
                }
            }
            other => return Err(invalid!("unknown conv_mode {other:?}")),
        }
        let operation = Operation::convolution()
            .padding(&Vec::from_iter(before.into_iter().zip(after).map(Into::into)))
            .stride(&keys.take::<Vec<_>>("stride")?)
            .dilation(&keys.take::<Vec<_>>("dilation")?)
            .groups(
                channels
                    .zip(taps.get(1))
                    .and_then(|(all, &each)| all.checked_div(each))
                    .unwrap_or(1),
            );
        self.graph.apply(dtype.into_iter().fold(operation, Operation::output_dtype), &[x, w])
    }

    fn pointwise(&mut self, keys: &mut Attributes, compute: DType) -> Result<Value> {
        let (mode, mut inputs) =
            (keys.take::<String>("operation")?.trim().to_ascii_lowercase(), Vec::new());
        for at in 0..3 {
            if let Some(uid) = keys.take(&format!("in_{at}_tensor_uid"))? {
                inputs.push(self.values.get(uid).and_then(|value| self.cast(value, compute))?);
            }
        }
        let zero = self.graph.scalar(0, compute)?;
        let graph = &mut self.graph;
        let truth = |graph: &mut Graph, x| graph.apply(NotEqual, &[x, zero]);
        if let Some((function, direction)) =
            mode.rsplit_once('_').filter(|(_, end)| ["fwd", "bwd"].contains(end))
        {
            return activation(graph, function, direction == "bwd", &inputs, keys);
        }
        match (&*mode, &inputs[..]) {
            ("reciprocal", _) => graph.apply(UnaryOp::Rcp, &inputs),
            ("rsqrt", _) => graph
                .apply(UnaryOp::Sqrt, &inputs)
                .and_then(|root| graph.apply(UnaryOp::Rcp, &[root])),
            ("max_op", _) => graph.apply(Max, &inputs),
            ("min_op", _) => graph.apply(Min, &inputs),
            ("div", _) if compute.is_integral() => graph.apply(Quot, &inputs),
            ("cmp_eq", _) => graph.apply(Equal, &inputs),
            ("cmp_neq", _) => graph.apply(NotEqual, &inputs),
            ("cmp_lt", _) => graph.apply(Less, &inputs),
            ("cmp_le", _) => graph.apply(LessEqual, &inputs),
            ("cmp_gt", &[a, b]) => graph.apply(Less, &[b, a]),
            ("cmp_ge", &[a, b]) => graph.apply(LessEqual, &[b, a]),
            ("add_square", &[a, b]) => {
                graph.apply(Mul, &[b, b]).and_then(|square| graph.apply(Add, &[a, square]))
            }
            ("logical_not", &[a]) => graph.apply(Equal, &[a, zero]),
            ("logical_and" | "logical_or", &[a, b]) => {
                let pair = [truth(graph, a)?, truth(graph, b)?];
                graph.apply(if mode == "logical_and" { Min } else { Max }, &pair)
            }
            ("binary_select", &[a, b, mask]) => {
                truth(graph, mask).and_then(|mask| graph.apply(Op::where_(), &[mask, a, b]))
            }
            ("gen_index", &[x]) => {
                let (axis, shape): (usize, _) =
                    (keys.take("axis_tensor_uid")?, graph.shape(x).to_vec());
                let extent = *shape
                    .get(axis)
                    .ok_or_else(|| invalid!("the shape {shape:?} has no axis {axis}"))?;
                let positions = graph.known(Constant::positions(extent)?);
                let along = graph.apply(
                    Op::reshape(&[&[extent], &vec![1; shape.len() - axis - 1][..]].concat()),
                    &[positions],
                )?;
                graph.apply(Op::broadcast(&shape), &[along])
            }
            _ => match (mode.parse::<UnaryOp>(), mode.parse::<BinaryOp>()) {
                (Ok(op), _) => graph.apply(op, &inputs),
                (_, Ok(op)) => graph.apply(op, &inputs),
                _ => Err(invalid!(
                    "there is no pointwise operation {mode:?} of {} inputs",
                    inputs.len()
                )),
            },
        }
    }
}

fn activation(
    graph: &mut Graph,
    name: &str,
    is_gradient: bool,
    inputs: &[Value],
    keys: &mut Attributes,
) -> Result<Value> {
    let mut parameter = |key: &str, usual: f64| {
        Ok::<_, crate::Error>(keys.take::<Option<f64>>(key)?.unwrap_or(usual))
    };
    let function = match name {
        "relu" => {
            let (low, high) =
                (parameter("relu_lower_clip", 0.0)?, parameter("relu_upper_clip", f64::INFINITY)?);
            match (parameter("relu_lower_clip_slope", 0.0)?, low == 0.0 && high == f64::INFINITY) {
                (0.0, true) => Activation::Relu,
                (0.0, false) => Activation::Clip { low, high },
                (slope, true) => Activation::LeakyRelu { slope },
                _ => return Err(invalid!("a ReLU with both a slope and a clip is not supported")),
            }
        }
        "elu" => Activation::Elu { alpha: parameter("elu_alpha", 1.0)? },
        "gelu" => Activation::Gelu,
        "gelu_approx_tanh" => Activation::GeluTanh,
        "sigmoid" => Activation::Sigmoid,
        "softplus" => Activation::Softplus {
            beta: parameter("softplus_beta", 1.0)?,
            threshold: f64::INFINITY,
        },
        "swish" => Activation::Swish { beta: parameter("swish_beta", 1.0)? },
        "tanh" => Activation::Tanh,
        _ => return Err(invalid!("unknown activation {name:?}")),
    };
    match (is_gradient, inputs) {
        (true, &[dy, x]) => {
            let shape = broadcast_shapes(graph.shape(x), graph.shape(dy))?;
            let [x, dy] = [x, dy].map(|value| graph.apply(Op::broadcast(&shape), &[value]));
            graph.apply(Operation::activation(function).gradient(&[0]), &[x?, dy?])
        }
        (true, _) => Err(invalid!("a gradient takes 2 inputs, not {}", inputs.len())),
        (false, _) => graph.apply(function, inputs),
    }
}
