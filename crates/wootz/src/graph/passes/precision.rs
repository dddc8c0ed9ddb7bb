//! Lets products compute in the precision that was asked for.
//!
//! For a 16-bit type on a GPU, products take and give that type, and whatever follows from their
//! results is stored in it. What does not, such as a mask or a table of positions, stays in `f32`.

use rustc_hash::FxHashMap;

use super::rewrite;
use crate::graph::builder::Node;
use crate::graph::op::Kind;
use crate::graph::view::Rearrangement;
use crate::graph::{Graph, Value};
use crate::nn::recipe::{Layer, Options};
use crate::{DType, Precision, Result};

/// A shorter sum gains nothing, and may well be of positions or coordinates.
const FEWEST_TERMS: usize = 16;

pub(in crate::graph) fn set_precision(
    graph: &mut Graph,
    precision: Precision,
    is_host: bool,
) -> Result<()> {
    let narrow = match precision {
        Precision::Full => return Ok(()),
        Precision::F16 if !is_host => DType::F16,
        Precision::Bf16 if !is_host => DType::Bf16,
        _ => return allow(graph, precision),
    };
    let mut casts = Casts::default();
    rewrite(graph, |graph, node, former| narrowed(graph, node, former, narrow, &mut casts))?;
    graph.position = Some(usize::MAX);
    for at in 0..graph.outputs.len() {
        let (value, dtype) = (graph.outputs[at].value, graph.outputs[at].spec.dtype());
        graph.scope = Some(graph.outputs[at].name.as_str().into());
        graph.outputs[at].value = casts.of(graph, value, dtype)?;
    }
    Ok(())
}

/// A layer that multiplies `f32`, at the default precision.
fn is_product(graph: &Graph, node: &Node, inputs: &[Value]) -> bool {
    matches!(
        node.kind.layer(),
        Some((Layer::Product(_) | Layer::Recurrent(_), Options { precision: Precision::Full, .. }))
    ) && graph.dtype(inputs[0]) == DType::F32
}

fn allow(graph: &mut Graph, precision: Precision) -> Result<()> {
    rewrite(graph, |graph, node, former| {
        let kind = || node.kind.with_options(|options| options.precision = precision);
        is_product(graph, node, former).then(|| graph.apply_all(kind(), &node.inputs)).transpose()
    })
}

/// Each value is converted to a type once.
#[derive(Default)]
struct Casts(FxHashMap<(Value, DType), Value>);

impl Casts {
    fn of(&mut self, graph: &mut Graph, value: Value, dtype: DType) -> Result<Value> {
        if let Some(&known) =
            self.0.get(&(value, dtype)).or((graph.dtype(value) == dtype).then_some(&value))
        {
            return Ok(known);
        }
        let cast = match graph.producer(value).map(|node| (node.kind.clone(), node.inputs[0])) {
            Some((Kind::Cast(DType::F32), source)) if graph.dtype(source) == dtype => source,
            _ => graph.apply(Kind::Narrow(dtype), &[value])?,
        };
        self.0.insert((value, dtype), cast);
        Ok(cast)
    }
}

fn narrowed(
    graph: &mut Graph,
    node: &Node,
    former: &[Value],
    narrow: DType,
    casts: &mut Casts,
) -> Result<Option<Vec<Value>>> {
    let is_narrowed =
        |graph: &Graph, at: usize| graph.dtype(node.inputs[at]) != graph.dtype(former[at]);
    let (mut inputs, output) = (node.inputs.clone(), node.outputs[0]);
    let terms = |graph: &Graph| {
        let (w, y) = (graph.shape(former[1]), graph.shape(output));
        match node.kind.layer() {
            Some((Layer::Product(crate::nn::recipe::Product::Matmul), _)) => w[w.len() - 2],
            Some((Layer::Product(crate::nn::recipe::Product::Linear), _)) => w[1],
            // A depthwise layer follows its input.
            _ if is_narrowed(graph, 0) => usize::MAX,
            _ => graph.len(former[1]) / y[1].max(1),
        }
    };
    let factors = match node.kind.layer() {
        Some((Layer::Product(_), _))
            if is_product(graph, node, former)
                && graph.dtype(output) == DType::F32
                && terms(graph) >= FEWEST_TERMS =>
        {
            2
        }
        Some((Layer::Attention, _)) if graph.dtype(former[0]) == DType::F32 => 3,
        _ => 0,
    };
    if factors == 0 && !(0..inputs.len()).any(|at| is_narrowed(graph, at)) {
        return Ok(None);
    }
    let takes_any_floats = match (&node.kind, node.kind.layer()) {
        (Kind::View(Rearrangement::Bitcast(_)), _) => false,
        (Kind::View(_) | Kind::Unary(_) | Kind::Binary(_) | Kind::Where | Kind::Cast(_), _) => true,
        (_, Some((Layer::Norm { .. }, options))) => {
            options.momentum.is_none() && !(1..inputs.len()).any(|at| is_narrowed(graph, at))
        }
        (_, Some((layer, _))) => matches!(
            layer,
            Layer::Activation(_)
                | Layer::Prelu
                | Layer::Pool { .. }
                | Layer::BatchNormInference { .. }
                | Layer::Softmax { .. }
                | Layer::Resample { .. }
                | Layer::Concat { .. }
                | Layer::Pad(_)
                | Layer::ChannelShuffle { .. }
                | Layer::Embedding
        ),
        _ => false,
    };
    for (at, input) in inputs.iter_mut().enumerate() {
        if at < factors {
            *input = casts.of(graph, *input, narrow)?;
        } else if factors == 0 && !takes_any_floats {
            *input = casts.of(graph, *input, graph.dtype(former[at]))?;
        }
    }
    let mut outputs = graph.apply_all(node.kind.clone(), &inputs)?;
    // A wide operand has widened the result, or has been promoted with another type than it was.
    if let Kind::Binary(_) | Kind::Where = node.kind {
        let is_bulk =
            |at: usize| is_narrowed(graph, at) && graph.len(inputs[at]) == graph.len(output);
        let follows = graph.dtype(output) == DType::F32 && (0..inputs.len()).any(is_bulk);
        outputs[0] =
            casts.of(graph, outputs[0], if follows { narrow } else { graph.dtype(output) })?;
    }
    Ok(Some(outputs))
}
