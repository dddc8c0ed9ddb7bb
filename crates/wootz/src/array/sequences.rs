//! Lowers the algorithms over sequences, and settles the shapes and types of their outputs.

use wootz_core::array::Algorithm::{self, *};
use wootz_core::array::Role::{self, *};
use wootz_core::array::{Bins, Fold};
use wootz_core::invalid;

use super::lowering::{Bound, Lowering};
use super::slot::Walk;
use crate::promotion::widened;
use crate::steps::{Base, Lowered, Slot};
use crate::{DType, ReduceOp, Result};

/// An input, with its shape cut where its items begin.
struct Input {
    role: Role,
    slot: Slot,
    outer: Vec<usize>,
    item: Vec<usize>,
}

/// What the outputs' shapes follow from.
struct Geometry {
    inputs: Vec<Input>,
    /// The shape of the keys, or of what else leads, without the items' axes.
    shape: Vec<usize>,
    axis: Option<usize>,
    segments: Option<usize>,
}

impl Geometry {
    fn find(&self, role: Role) -> Option<&Input> {
        self.inputs.iter().find(|input| input.role == role)
    }

    /// The items in each row of an input of this shape.
    fn len_of(&self, shape: &[usize]) -> usize {
        self.axis.map_or_else(|| shape.iter().product(), |axis| shape[axis])
    }

    fn len(&self) -> usize {
        self.len_of(&self.shape)
    }

    fn rows(&self) -> Vec<usize> {
        let Some(axis) = self.axis else { return Vec::new() };
        [&self.shape[..axis], &self.shape[axis + 1..]].concat()
    }
}

impl Lowering<'_> {
    pub fn over_sequences(&mut self, mut algorithm: Algorithm) -> Result<()> {
        let mut geometry = self.geometry(&algorithm)?;
        let mut inputs = Vec::new();
        for input in &geometry.inputs {
            inputs.push(self.read_input(&algorithm, &geometry, input)?);
        }
        if let Some(segments) = self.recipe.segments {
            if geometry.shape.len() != 1 {
                let shape = &geometry.shape;
                return Err(invalid!("segments cut an array of one axis, not of shape {shape:?}"));
            }
            let bounds = self.segment_bounds(segments, geometry.len())?;
            geometry.segments = Some(bounds[0].0.layout.len());
            inputs.extend(bounds);
        } else if geometry.len() == 0 && has_no_identity(&algorithm) {
            let shape = &geometry.shape;
            return Err(invalid!(
                "there is no least or greatest of no values; the shape is {shape:?}"
            ));
        }
        let mut outputs = Vec::new();
        for &role in self.recipe.outputs {
            outputs.push(self.write_output(&algorithm, &geometry, role)?);
        }
        if let Histogram { bins: Bins::Even(edges), .. } = &mut algorithm {
            let samples = geometry.inputs[0].slot.dtype;
            let usual = if samples.is_float() { samples.promote(DType::F32) } else { DType::F64 };
            *edges = self.recipe.edge_dtype.unwrap_or(usual);
        }
        self.steps.list.push(Lowered::array(algorithm, inputs, outputs)?);
        Ok(())
    }

    fn geometry(&self, algorithm: &Algorithm) -> Result<Geometry> {
        let listed = self.listed_inputs()?;
        let is_lead = |role| role == Flags || (role == Lengths && *algorithm == DecodeRuns);
        let lead = listed.iter().find(|(role, _)| is_lead(*role)).unwrap_or(&listed[0]);
        let other = listed.iter().find(|(role, _)| *role == OtherKeys).unwrap_or(lead);
        let shape = lead.1.outer_shape(self.recipe.item_axes)?.to_vec();
        let axis = self.axis(shape.len())?;
        let cut = |(role, slot): &(Role, Slot)| {
            let (followed, model) =
                if matches!(role, OtherKeys | OtherValues) { other } else { lead };
            let outer = match role {
                Begins | Targets | Lengths | Edges => slot.shape(),
                _ => model.outer_shape(self.recipe.item_axes)?,
            };
            let item = slot.shape().strip_prefix(outer).ok_or_else(|| {
                invalid!("the {role} have shape {:?}, but the {followed} {outer:?}", slot.shape())
            })?;
            if *role == OtherKeys && axis.is_some() && outer.len() != shape.len() {
                return Err(invalid!("the {role} have shape {outer:?}, but the keys {shape:?}"));
            }
            Ok(Input { role: *role, slot: slot.clone(), outer: outer.into(), item: item.into() })
        };
        let inputs = listed.iter().map(cut).collect::<Result<_>>()?;
        Ok(Geometry { inputs, shape, axis, segments: None })
    }

    fn read_input(
        &mut self,
        algorithm: &Algorithm,
        geometry: &Geometry,
        input: &Input,
    ) -> Result<Bound> {
        let (role, outer, mut slot) = (input.role, input.outer.len(), input.slot.clone());
        if role == Edges {
            if outer == 1 {
                slot = slot.repeated(&geometry.rows())?;
            }
            let rank = slot.layout.rank();
            let walk = rank.checked_sub(1).map_or(Walk::Flat, Walk::Along);
            return self.read(&slot, role, rank, walk);
        }
        if matches!(slot.place.0, Base::Output(_))
            && !matches!(algorithm, Scan { .. } | Sort { .. })
        {
            slot = self.steps.packed_copy(&slot)?;
        }
        let commutes =
            matches!(algorithm, Histogram { .. } | Reduce { fold: Fold::Builtin(_), .. });
        let whole = if commutes { Walk::Unordered } else { Walk::Flat };
        self.read(&slot, role, outer, geometry.axis.map_or(whole, Walk::Along))
    }

    fn write_output(
        &mut self,
        algorithm: &Algorithm,
        geometry: &Geometry,
        role: Role,
    ) -> Result<Bound> {
        let source = match role {
            Keys | Values => geometry.find(role),
            Numbered(_) => geometry.find(Values),
            _ => None,
        };
        let item = source.map_or(&[][..], |source| &source.item);
        let dtype = source.map_or(DType::I64, |source| source.slot.dtype);
        let dtype = match algorithm.fold().filter(|_| role == Values) {
            Some(&Fold::Builtin(op)) => self.recipe.dtype.unwrap_or(widened(op, dtype)),
            Some(Fold::Custom(_)) => self.recipe.dtype.unwrap_or(dtype),
            None => dtype,
        };
        let results = self.results(algorithm, geometry, role, item.len())?;
        let mut shape = geometry.rows();
        let at = if role == Count { shape.len() } else { geometry.axis.unwrap_or(0) };
        let walk = match geometry.axis {
            None => Walk::Flat,
            Some(_) if results.is_empty() => Walk::Singly,
            Some(_) => Walk::Along(at),
        };
        shape.splice(at..at, results);
        let slot = self.output(dtype, &[&shape, item].concat())?;
        self.write(&slot, role, shape.len(), walk)
    }

    /// The axes that a row's results have in the next output.
    fn results(
        &self,
        algorithm: &Algorithm,
        geometry: &Geometry,
        role: Role,
        item_axes: usize,
    ) -> Result<Vec<usize>> {
        let (len, segments) = (geometry.len(), geometry.segments.into_iter());
        let others = geometry.find(OtherKeys).map_or(&geometry.shape, |others| &others.outer);
        let given = self.next_given().and_then(|given| {
            let outer = given.shape().len().checked_sub(item_axes)?;
            Some(&given.shape()[..outer]).filter(|_| geometry.axis.is_none())
        });
        // Results that are cut to their count need one axis.
        let may_keep_shape = self.recipe.in_place || !self.recipe.is_counted();
        Ok(match algorithm {
            Histogram { bins: Bins::Even(_), .. } => vec![self.recipe.bins],
            Histogram { .. } => {
                let edges = geometry.find(Edges).and_then(|edges| edges.outer.last());
                vec![edges.map_or(0, |edges| edges.saturating_sub(1))]
            }
            Split { .. } if role == Count => vec![3],
            _ if role == Count => vec![1],
            Reduce { .. } | ArgReduce { .. } => segments.collect(),
            &TopK { k, .. } if geometry.segments.is_none() && k > len => {
                return Err(invalid!("k is {k}, but there are only {len} keys"));
            }
            &TopK { k, .. } => segments.chain([k]).collect(),
            Merge { .. } => vec![len + geometry.len_of(others)],
            Search { .. } if geometry.axis.is_none() => others.clone(),
            Search { .. } => vec![geometry.len_of(others)],
            _ => match given {
                Some(given) if given == geometry.shape && may_keep_shape => given.into(),
                Some(&[room]) if self.recipe.is_counted() || *algorithm == CopyRanges => vec![room],
                None if *algorithm == CopyRanges => self.required_outputs().map(|_| vec![len])?,
                None if *algorithm == DecodeRuns && self.recipe.capacity.is_none() => {
                    self.required_outputs().map(|_| vec![len])?
                }
                _ => vec![self.recipe.capacity.unwrap_or(len)],
            },
        })
    }
}

fn has_no_identity(algorithm: &Algorithm) -> bool {
    use ReduceOp::{Max, Min};
    matches!(
        algorithm,
        ArgReduce { .. } | Reduce { fold: Fold::Builtin(Min | Max), initial: false }
    )
}
