//! An array operation in a saved graph: its constructor's name, with the arguments and the options
//! under their own.

use serde_json::{Value as Json, json};
use wootz_core::array::Algorithm::{self, *};
use wootz_core::array::{self as core, Bins, Order, Role, Source};

use super::operation::ASSIGNMENT;
use super::recipe::Work;
use super::{Fold, Operation, Segments, Side};
use crate::graph::file::attributes::{Attributes, Field, named};
use crate::{Result, Scalar};

named!(Segments: Offsets "offsets", BeginsAndEnds "begins_and_ends");
named!(Side: Left "left", Right "right");

impl Field for core::Fold {
    fn write(&self) -> Json {
        match self {
            Self::Builtin(op) => op.write(),
            Self::Custom(source) => json!({ "cpp": source.write() }),
        }
    }

    fn read(json: Json) -> Result<Self> {
        let Json::Object(map) = json else { return Field::read(json).map(Self::Builtin) };
        let mut keys = Attributes(map);
        let source = keys.take("cpp")?;
        keys.finish().map(|()| Self::Custom(source))
    }
}

impl Operation {
    /// None for what no graph can hold.
    pub(crate) fn spell(&self, attributes: &mut Attributes) -> Option<&'static str> {
        let recipe = &self.recipe;
        attributes.put_unless_default("axis", &recipe.axis);
        attributes.put_unless_default("item_axes", &recipe.item_axes);
        attributes.put_unless_default("segments", &recipe.segments);
        attributes.put_unless_default("output_dtype", &recipe.dtype);
        attributes.put_unless_default("capacity", &recipe.capacity);
        attributes.put_unless_default("edge_dtype", &recipe.edge_dtype);
        match &recipe.work {
            Work::Core(algorithm) => {
                self.put_options(algorithm, attributes);
                self.put_constructor(algorithm, attributes)
            }
            Work::Difference { side, operator } => {
                attributes.put("side", side);
                attributes.put_unless_default("operator", operator);
                Some(match operator {
                    Some(_) => "array.adjacent_difference_with",
                    None => "array.adjacent_difference",
                })
            }
            Work::Copy => None,
        }
    }

    /// Puts its arguments, and gives its name.
    fn put_constructor(
        &self,
        algorithm: &Algorithm,
        attributes: &mut Attributes,
    ) -> Option<&'static str> {
        let takes = |role| self.recipe.inputs.contains(&role);
        let gives = |role| self.recipe.outputs.contains(&role);
        if let Some(op) = algorithm.fold() {
            attributes.put("op", op);
        }
        Some(match algorithm {
            Reduce { .. } => "array.reduce",
            ArgReduce { largest: false } => "array.argmin",
            ArgReduce { largest: true } => "array.argmax",
            Scan { .. } if takes(Role::Keys) => "array.scan_by_key",
            Scan { .. } => "array.scan",
            ReduceByKey { .. } => "array.reduce_by_key",
            Sort { .. } if takes(Role::Values) => "array.sort_by_key",
            Sort { .. } if gives(Role::Indices) => "array.argsort",
            Sort { .. } => "array.sort",
            TopK { k, largest } => {
                attributes.put("k", k);
                if *largest { "array.top_k" } else { "array.bottom_k" }
            }
            Merge { .. } if takes(Role::Values) => "array.merge_by_key",
            Merge { .. } => "array.merge",
            Search { after_equal, .. } => {
                attributes.put("side", if *after_equal { &Side::Right } else { &Side::Left });
                "array.search"
            }
            Select { partition: false, .. } if takes(Role::Flags) => "array.select",
            Select { .. } if takes(Role::Flags) => "array.partition",
            Select { test, partition } => {
                attributes.put("test", test);
                if *partition { "array.partition_if" } else { "array.select_if" }
            }
            Split { tests: [first, second] } => {
                attributes.put("first", first);
                attributes.put("second", second);
                "array.partition3"
            }
            Runs { repeated_only: true, .. } => "array.repeated_runs",
            Runs { .. } if takes(Role::Values) => "array.unique_by_key",
            Runs { .. } if gives(Role::Lengths) => "array.run_length_encode",
            Runs { .. } => "array.unique_consecutive",
            DecodeRuns => "array.run_length_decode",
            Histogram { bins: Bins::Edges, .. } => "array.histogram_with_edges",
            Histogram { .. } => {
                attributes.put("bins", &self.recipe.bins);
                let bounds = Vec::from_iter(self.scalars.iter().map(|bound| bound.to_complex().re));
                if let [low, high] = &bounds[..] {
                    attributes.put("low", low);
                    attributes.put("high", high);
                } else {
                    attributes.put("channel_bounds", &bounds.as_chunks::<2>().0.to_vec());
                }
                "array.histogram"
            }
            CopyRanges => "array.copy_ranges",
            ForEach { body, update: false } => {
                let [before, after] = ASSIGNMENT;
                match body.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)) {
                    Some(expression) => {
                        attributes.put("expression", &Source::from(expression));
                        "array.transform"
                    }
                    None => {
                        attributes.put("statements", body);
                        "array.for_each"
                    }
                }
            }
            ForEach { update: true, .. } | CopyBuffers | CheckSegments { .. } => return None,
        })
    }

    /// Those that are kept in the algorithm, or in its operands.
    fn put_options(&self, algorithm: &Algorithm, attributes: &mut Attributes) {
        if let Reduce { initial: true, .. } | Scan { initial: true, .. } = algorithm {
            match &self.scalars[..] {
                [value] => attributes.put("initial", value),
                elements => attributes.put("initial_item", &elements.to_vec()),
            }
        }
        if let Scan { same, .. } | ReduceByKey { same, .. } | Runs { same, .. } = algorithm {
            attributes.put_unless_default("same_key", same);
        }
        if let (ArgReduce { .. } | Sort { .. }, [_, Role::Indices]) =
            (algorithm, self.recipe.outputs)
        {
            attributes.put("with_found", &true);
        }
        match algorithm {
            Sort { order } | Merge { order } | Search { order, .. } => match order {
                Order::Natural { descending, bits } => {
                    attributes.put_unless_default("descending", descending);
                    attributes.put_unless_default("bits", bits);
                }
                Order::Custom(before) => attributes.put("comparator", before),
            },
            Scan { exclusive, .. } => attributes.put_unless_default("exclusive", exclusive),
            Histogram { closed, .. } => attributes.put_unless_default("closed", closed),
            Select { test, .. } if self.recipe.inputs.contains(&Role::Flags) => {
                attributes.put_unless_default("flag_test", test);
            }
            _ => {}
        }
    }

    pub(crate) fn spelled(name: &str, attributes: &mut Attributes) -> Result<Option<Self>> {
        Self::constructed(name, attributes)?.map(|this| this.with_options(attributes)).transpose()
    }

    fn constructed(name: &str, given: &mut Attributes) -> Result<Option<Self>> {
        let text = |given: &mut Attributes, key| given.take::<String>(key);
        Ok(Some(match name {
            "array.reduce" => Self::reduce(Fold(given.take("op")?)),
            "array.argmin" => Self::argmin(),
            "array.argmax" => Self::argmax(),
            "array.scan" => Self::scan(Fold(given.take("op")?)),
            "array.scan_by_key" => Self::scan_by_key(Fold(given.take("op")?)),
            "array.reduce_by_key" => Self::reduce_by_key(Fold(given.take("op")?)),
            "array.sort" => Self::sort(),
            "array.sort_by_key" => Self::sort_by_key(),
            "array.argsort" => Self::argsort(),
            "array.top_k" => Self::top_k(given.take("k")?),
            "array.bottom_k" => Self::bottom_k(given.take("k")?),
            "array.merge" => Self::merge(),
            "array.merge_by_key" => Self::merge_by_key(),
            "array.search" => Self::search(given.take("side")?),
            "array.select" => Self::select(),
            "array.select_if" => Self::select_if(&text(given, "test")?),
            "array.partition" => Self::partition(),
            "array.partition_if" => Self::partition_if(&text(given, "test")?),
            "array.partition3" => Self::partition3(&text(given, "first")?, &text(given, "second")?),
            "array.unique_consecutive" => Self::unique_consecutive(),
            "array.unique_by_key" => Self::unique_by_key(),
            "array.run_length_encode" => Self::run_length_encode(),
            "array.repeated_runs" => Self::repeated_runs(),
            "array.run_length_decode" => Self::run_length_decode(),
            "array.histogram" => {
                let bounds = match given.take::<Option<Vec<_>>>("channel_bounds")? {
                    Some(bounds) => bounds,
                    None => vec![[given.take("low")?, given.take("high")?]],
                };
                Self::histogram(given.take("bins")?, 0.0, 0.0).channel_bounds(&bounds)
            }
            "array.histogram_with_edges" => Self::histogram_with_edges(),
            "array.adjacent_difference" => Self::adjacent_difference(given.take("side")?),
            "array.adjacent_difference_with" => {
                Self::adjacent_difference_with(given.take("side")?, &text(given, "operator")?)
            }
            "array.copy_ranges" => Self::copy_ranges(),
            "array.transform" => Self::transform(&text(given, "expression")?),
            "array.for_each" => Self::for_each(&text(given, "statements")?),
            _ => return Ok(None),
        }))
    }

    /// Through the options' own methods, which note any that does not suit the algorithm.
    fn with_options(mut self, given: &mut Attributes) -> Result<Self> {
        macro_rules! apply {
            (flags: $($flag:ident),*; values: $($value:ident),*; texts: $($text:ident),*) => {
                $(if given.take_or_default(stringify!($flag))? {
                    self = self.$flag();
                })*
                $(if let Some(value) = given.take(stringify!($value))? {
                    self = self.$value(value);
                })*
                $(if let Some(text) = given.take::<Option<String>>(stringify!($text))? {
                    self = self.$text(&text);
                })*
            };
        }
        apply! {
            flags: exclusive, with_found, descending, closed;
            values: axis, item_axes, segments, output_dtype, capacity, edge_dtype, bits;
            texts: comparator, same_key, flag_test
        }
        // Two keys, since a complex number is a list too.
        let elements = match given.take::<Option<Scalar>>("initial")? {
            Some(value) => Some(vec![value]),
            None => given.take("initial_item")?,
        };
        Ok(elements.into_iter().fold(self, Self::initial_item))
    }
}
