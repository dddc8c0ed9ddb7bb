//! An array operation as a node of a graph: its steps, and its spelling in a saved one.

use serde_json::{Value as Json, json};
use wootz_core::array::Algorithm::*;
use wootz_core::array::Role::{self, *};
use wootz_core::array::{Bins, Fold, Order};
use wootz_core::{DeviceInfo, Problem, invalid};

use super::lowering::Lowering;
use super::recipe::Work::{self, Core, Difference};
use super::{Operation, Segments, Side};
use crate::graph::file::attributes::{Attributes, Field, named, spellings};
use crate::graph::{Fill, Fragment};
use crate::{DType, Result, Scalar, Spec};

named!(Segments: Offsets "offsets", BeginsAndEnds "begins_and_ends");
named!(Side: Left "left", Right "right");

impl Field for Fold {
    fn write(&self) -> Json {
        match self {
            Self::Builtin(op) => op.write(),
            Self::Custom(source) => json!({ "cpp": source.write() }),
        }
    }

    fn read(json: Json) -> Result<Self> {
        match json {
            Json::Object(map) => Attributes(map).take("cpp").map(Self::Custom),
            name => Field::read(name).map(Self::Builtin),
        }
    }
}

impl Field for Order {
    fn write(&self) -> Json {
        match self {
            Self::Natural { descending, bits } => {
                json!({ "descending": descending, "bits": bits.write() })
            }
            Self::Custom(source) => json!({ "cpp": source.write() }),
        }
    }

    fn read(json: Json) -> Result<Self> {
        let mut keys = Attributes::read(json)?;
        let order = match keys.take("cpp")? {
            Some(source) => Self::Custom(source),
            None => {
                Self::Natural { descending: keys.take("descending")?, bits: keys.take("bits")? }
            }
        };
        keys.finish().map(|()| order)
    }
}

spellings! { (Work, &'static [Role], &'static [Role]):
    "array.reduce" => ((Core(Reduce { fold, initial }), &[Values], &[Values])) [fold, initial],
    "array.arg_reduce" => ((Core(ArgReduce { largest }), &[Values], &[Indices])) [largest],
    "array.arg_reduce_with_found" => ((Core(ArgReduce { largest }), &[Values], &[Values, Indices])) [largest],
    "array.scan" => ((Core(Scan { fold, exclusive, initial, same: None }), &[Values], &[Values])) [fold, exclusive, initial],
    "array.scan_by_key" => ((Core(Scan { fold, exclusive, initial, same }), &[Keys, Values], &[Values])) [fold, exclusive, initial, same],
    "array.reduce_by_key" => ((Core(ReduceByKey { fold, same }), &[Keys, Values], &[Keys, Values, Count])) [fold, same],
    "array.sort" => ((Core(Sort { order }), &[Keys], &[Keys])) [order],
    "array.sort_by_key" => ((Core(Sort { order }), &[Keys, Values], &[Keys, Values])) [order],
    "array.argsort" => ((Core(Sort { order }), &[Keys], &[Indices])) [order],
    "array.argsort_with_found" => ((Core(Sort { order }), &[Keys], &[Keys, Indices])) [order],
    "array.top_k" => ((Core(TopK { k, largest }), &[Keys], &[Keys, Indices])) [k, largest],
    "array.merge" => ((Core(Merge { order }), &[Keys, OtherKeys], &[Keys])) [order],
    "array.merge_by_key" => ((Core(Merge { order }), &[Keys, Values, OtherKeys, OtherValues], &[Keys, Values])) [order],
    "array.search" => ((Core(Search { order, after_equal }), &[Keys, OtherKeys], &[Indices])) [order, after_equal],
    "array.select" => ((Core(Select { test, partition }), &[Values, Flags], &[Values, Count])) [test, partition],
    "array.select_if" => ((Core(Select { test, partition }), &[Values], &[Values, Count])) [test, partition],
    "array.split" => ((Core(Split { tests }), &[Values], &[Numbered(0), Numbered(1), Numbered(2), Count])) [tests],
    "array.unique" => ((Core(Runs { repeated_only: false, same }), &[Keys], &[Keys, Count])) [same],
    "array.unique_by_key" => ((Core(Runs { repeated_only: false, same }), &[Keys, Values], &[Keys, Values, Count])) [same],
    "array.encode_runs" => ((Core(Runs { repeated_only: false, same }), &[Keys], &[Keys, Lengths, Count])) [same],
    "array.repeated_runs" => ((Core(Runs { repeated_only: true, same }), &[Keys], &[Begins, Lengths, Count])) [same],
    "array.decode_runs" => ((Core(DecodeRuns), &[Values, Lengths], &[Values, Count])) [],
    "array.histogram" => ((Core(Histogram { bins: Bins::Even(DType::F64), closed }), &[Values], &[Count])) [closed],
    "array.histogram_with_edges" => ((Core(Histogram { bins: Bins::Edges, closed }), &[Values, Edges], &[Count])) [closed],
    "array.adjacent_difference" => ((Difference { side, operator }, &[Values], &[Values])) [side, operator],
    "array.copy_ranges" => ((Core(CopyRanges), &[Values, Begins, Targets, Lengths], &[Values])) [],
    "array.for_each" => ((Core(ForEach { body, update: false }), &[], &[])) [body],
}

impl Operation {
    pub(crate) fn fragment(&self, device: &DeviceInfo, inputs: &[Spec]) -> Result<Fragment> {
        let recipe = &self.recipe;
        if recipe.algorithm() == Some(&CopyBuffers) {
            return Err(invalid!("a graph cannot copy between addresses"));
        }
        let copies = recipe.algorithm() == Some(&CopyRanges);
        let target = inputs.first().filter(|_| copies).map(|x| Spec::new(x.dtype(), x.shape()));
        let target = target.transpose()?.map(|spec| [spec]);
        let Lowering { outputs, steps, .. } =
            Lowering::new(recipe, device, inputs, target.as_ref().map(|one| &one[..]))?;
        let mut fragment = Fragment::new(steps, outputs);
        for (step, scalars) in &mut fragment.steps {
            if let Problem::Array(_) = step.problem {
                *scalars = self.scalars.to_vec();
            }
        }
        let passes_gaps = recipe.segments.is_some()
            && matches!(recipe.algorithm(), Some(Scan { .. } | Sort { .. }));
        let fill = |role: &Role| match recipe.inputs.iter().position(|input| input == role) {
            Some(input) if passes_gaps => Some(Fill::Input(input)),
            None if passes_gaps => Some(Fill::Positions),
            _ => (recipe.is_counted() || copies).then_some(Fill::Zeros),
        };
        fragment.fills = recipe.outputs.iter().map_while(fill).collect();
        Ok(fragment)
    }

    /// Whether it holds C++, which only a GPU runs.
    pub(crate) fn has_source(&self) -> bool {
        match &self.recipe.work {
            Core(algorithm) => algorithm.source().is_some(),
            Difference { operator, .. } => operator.is_some(),
            Work::Copy => false,
        }
    }

    pub(crate) fn spell(&self, attributes: &mut Attributes) -> Option<&'static str> {
        let recipe = &self.recipe;
        attributes.put_unless_default("axis", &recipe.axis);
        attributes.put_unless_default("item_axes", &recipe.item_axes);
        attributes.put_unless_default("segments", &recipe.segments);
        attributes.put_unless_default("output_dtype", &recipe.dtype);
        attributes.put_unless_default("capacity", &recipe.capacity);
        attributes.put_unless_default("bins", &recipe.bins);
        attributes.put_unless_default("edge_dtype", &recipe.edge_dtype);
        attributes.put_unless_default("scalars", &self.scalars.to_vec());
        spell(&(recipe.work.clone(), recipe.inputs, recipe.outputs), attributes)
    }

    pub(crate) fn spelled(name: &str, attributes: &mut Attributes) -> Result<Option<Self>> {
        let Some((work, inputs, outputs)) = spelled(name, attributes)? else { return Ok(None) };
        let mut this = Self::of(work, inputs, outputs);
        this.recipe.bins = attributes.take_or_default("bins")?;
        this.scalars = attributes.take_or_default::<Vec<Scalar>>("scalars")?.into();
        // Through the options' own methods, which note any that does not suit the algorithm.
        macro_rules! options {
            ($($option:ident),*) => {$(
                if let Some(value) = attributes.take(stringify!($option))? {
                    this = this.$option(value);
                }
            )*};
        }
        options!(axis, item_axes, segments, output_dtype, capacity, edge_dtype);
        Ok(Some(this))
    }
}
