//! Which operands each algorithm takes, and of what types and lengths.

use super::Role::{self, *};
use super::{Algorithm, Bins, Fold, Operand, Order, Source};
use crate::{DType, Error, ReduceOp, Result, invalid};

/// Of a for-each: each has a one-letter name.
const MAX_NUMBERED: u8 = 4;
/// An item that the user's C++ sees must fit in a GPU thread's registers.
const MAX_VISIBLE_ITEM_BYTES: usize = 128;

pub(super) fn check(algorithm: &Algorithm, inputs: &[Operand], outputs: &[Operand]) -> Result<()> {
    let side = |name, operands: &[_]| Side { algorithm, name, left: Vec::from(operands) };
    let (mut from, mut to) = (side("input", inputs), side("output", outputs));
    take_operands(algorithm, &mut from, &mut to)?;
    from.finish().and(to.finish())
}

fn take_operands<'a>(algorithm: &Algorithm, from: &mut Side<'a>, to: &mut Side<'a>) -> Result<()> {
    match algorithm {
        Algorithm::Reduce { fold, initial } => {
            let values = from.required(Values)?;
            let results = from.segments()?.unwrap_or(1);
            check_fold(fold, !initial, *initial, &values, &to.required(Values)?.long(results)?)
        }
        Algorithm::ArgReduce { .. } => {
            let values = from.required(Values)?.real()?;
            let results = from.segments()?.unwrap_or(1);
            to.optional(Values, |best| best.like(&values)?.long(results))?;
            to.required(Indices)?.index()?.long(results).map(drop)
        }
        Algorithm::Scan { fold, exclusive, initial, same } => {
            let values = from.required(Values)?;
            if from.segments()?.is_none() {
                from.optional(Keys, |keys| keys.single()?.keys(same.as_ref())?.long(values.len()))?;
            }
            let results = to.required(Values)?.long(values.len())?;
            check_fold(fold, *exclusive && !initial, true, &values, &results)
        }
        Algorithm::ReduceByKey { fold, same } => {
            let keys = from.required(Keys)?.single()?.keys(same.as_ref())?;
            let values = from.required(Values)?.long(keys.len())?;
            to.required(Keys)?.like(&keys)?;
            check_fold(fold, false, true, &values, &to.required(Values)?)?;
            to.count(1)
        }
        Algorithm::Runs { same, .. } => {
            let keys = from.required(Keys)?.single()?.keys(same.as_ref())?;
            to.optional(Keys, |first| first.like(&keys))?;
            if let Some(values) = from.optional(Values, |values| values.long(keys.len()))? {
                to.required(Values)?.like(&values)?;
            }
            to.optional(Begins, Taken::index)?;
            to.optional(Lengths, Taken::index)?;
            to.count(1)
        }
        Algorithm::DecodeRuns => {
            let values = from.required(Values)?.single()?;
            from.required(Lengths)?.offsets()?.long(values.len())?;
            to.required(Values)?.like(&values)?;
            to.count(1)
        }
        Algorithm::Select { test, partition } => {
            let values = from.required(Values)?.single()?;
            let flags =
                from.optional(Flags, |flags| flags.keys(test.as_ref())?.long(values.len()))?;
            if flags.is_none() {
                test.as_ref().ok_or_else(|| invalid!("a selection needs flags or a test"))?;
                values.clone().visible()?;
            }
            let chosen = to.required(Values)?.like(&values)?;
            if *partition {
                chosen.long(values.len())?;
            }
            to.count(1)
        }
        Algorithm::Split { .. } => {
            let values = from.required(Values)?.single()?.visible()?;
            for part in 0..3 {
                to.required(Numbered(part))?.like(&values)?;
            }
            to.count(3)
        }
        Algorithm::Sort { order } => {
            let keys = from.required(Keys)?.ordered(order)?;
            let len = keys.len();
            from.segments()?;
            let sorted = to.optional(Keys, |sorted| sorted.like(&keys)?.long(len))?;
            if let Some(values) = from.optional(Values, |values| values.long(len))? {
                to.required(Values)?.like(&values)?.long(len)?;
            } else if to.optional(Indices, |indices| indices.index()?.long(len))?.is_some() {
                return Ok(());
            }
            sorted.map(drop).ok_or_else(|| to.missing(Keys))
        }
        Algorithm::TopK { k, .. } => {
            let keys = from.required(Keys)?.real()?;
            let segments = from.segments()?;
            if segments.is_none() && *k > keys.len() {
                return Err(invalid!("k is {k}, but there are only {} keys", keys.len()));
            }
            let results = k.saturating_mul(segments.unwrap_or(1));
            to.required(Keys)?.like(&keys)?.long(results)?;
            to.required(Indices)?.index()?.long(results).map(drop)
        }
        Algorithm::Merge { order } => {
            let keys = from.required(Keys)?.single()?.ordered(order)?;
            let others = from.required(OtherKeys)?.like(&keys)?;
            let total = keys.len() + others.len();
            if let Some(values) = from.optional(Values, |values| values.long(keys.len()))? {
                from.required(OtherValues)?.like(&values)?.long(others.len())?;
                to.required(Values)?.like(&values)?.long(total)?;
            }
            to.required(Keys)?.like(&keys)?.long(total).map(drop)
        }
        Algorithm::Search { order, .. } => {
            let keys = from.required(Keys)?.ordered(order)?;
            let sought = from.required(OtherKeys)?.like(&keys)?;
            to.required(Indices)?.index()?.long(sought.len()).map(drop)
        }
        Algorithm::Histogram { bins, .. } => {
            from.required(Values)?.real()?;
            let counts = to.required(Count)?.index()?;
            match bins {
                _ if counts.len() == 0 => Err(invalid!("a histogram needs at least one bin")),
                Bins::Even(dtype) if dtype.is_float() => Ok(()),
                Bins::Even(dtype) => Err(Error::Type(format!("even edges cannot be {dtype}"))),
                Bins::Edges => from.required(Edges)?.real()?.long(counts.len() + 1).map(drop),
            }
        }
        Algorithm::CopyRanges | Algorithm::CopyBuffers => {
            let ranges = from.required(Lengths)?.single()?.offsets()?.len();
            for role in [Begins, Targets] {
                let places = from.required(role)?.offsets()?.long(ranges)?;
                if *algorithm == Algorithm::CopyBuffers {
                    places.typed("64-bit addresses", |dtype| dtype.size() == 8)?;
                }
            }
            if *algorithm == Algorithm::CopyRanges {
                to.required(Values)?.like(&from.required(Values)?)?;
            }
            Ok(())
        }
        Algorithm::ForEach { .. } => {
            let len = to.required(Numbered(0))?.visible()?.len();
            for side in [from, to] {
                for number in 0..MAX_NUMBERED {
                    side.optional(Numbered(number), |items| items.visible()?.long(len))?;
                }
            }
            Ok(())
        }
        Algorithm::CheckSegments { .. } => {
            from.segments()?.ok_or_else(|| from.missing(Begins))?;
            to.count(2)
        }
    }
}

fn check_fold(
    fold: &Fold,
    needs_identity: bool,
    must_compose: bool,
    values: &Taken,
    results: &Taken,
) -> Result<()> {
    let (from, to) = (values.0.dtype, results.0.dtype);
    let widens = from.converts_safely_to(to) || (from.is_integral() && to.is_float());
    if !widens || values.0.width != results.0.width {
        let (values, results) = (values.item(), results.item());
        return Err(Error::Type(format!("values of {values} cannot be folded into {results}")));
    }
    let op = match *fold {
        Fold::Custom(_) if needs_identity => {
            return Err(invalid!("an operator of your own needs an initial value here"));
        }
        Fold::Custom(_) => return results.clone().visible().map(drop),
        Fold::Builtin(op) => op,
    };
    let suits = |dtype: DType| match op {
        ReduceOp::Sum | ReduceOp::Prod => dtype != DType::Bool,
        ReduceOp::Mean => !dtype.is_integral(),
        ReduceOp::Min | ReduceOp::Max => !dtype.is_complex(),
    };
    if op == ReduceOp::Mean && must_compose {
        return Err(invalid!("a mean is only for a plain reduction, with no initial value"));
    }
    results.clone().typed(&format!("numbers that have a {op}"), suits).map(drop)
}

/// The inputs or the outputs that no rule has taken yet.
struct Side<'a> {
    algorithm: &'a Algorithm,
    name: &'static str,
    left: Vec<Operand>,
}

impl Side<'_> {
    fn optional(
        &mut self,
        role: Role,
        check: impl FnOnce(Taken) -> Result<Taken>,
    ) -> Result<Option<Taken>> {
        let place = self.left.iter().position(|operand| operand.role == role);
        place.map(|place| check(Taken(self.left.remove(place), self.name))).transpose()
    }

    fn required(&mut self, role: Role) -> Result<Taken> {
        self.optional(role, Ok)?.ok_or_else(|| self.missing(role))
    }

    fn missing(&self, role: Role) -> Error {
        invalid!("a {} needs {role} as an {}", self.algorithm.name(), self.name)
    }

    /// How many there are.
    fn segments(&mut self) -> Result<Option<usize>> {
        let begins = self.optional(Begins, |begins| begins.single()?.offsets())?;
        let count =
            |begins: Taken| Ok(self.required(Ends)?.like(&begins)?.long(begins.len())?.len());
        begins.map(count).transpose()
    }

    fn count(&mut self, len: usize) -> Result<()> {
        self.required(Count)?.index()?.long(len).map(drop)
    }

    fn finish(self) -> Result<()> {
        self.left.first().map_or(Ok(()), |Operand { role, .. }| {
            Err(invalid!(
                "this {} has no use for {role} as an {}",
                self.algorithm.name(),
                self.name
            ))
        })
    }
}

/// An operand and its side's name. Each check hands it back, so that checks chain.
#[derive(Clone)]
struct Taken(Operand, &'static str);

impl Taken {
    fn len(&self) -> usize {
        self.0.layout.shape().last().copied().unwrap_or(1)
    }

    fn name(&self) -> String {
        format!("the {}'s {}", self.1, self.0.role)
    }

    fn item(&self) -> String {
        let Operand { dtype, width, .. } = self.0;
        if width == 1 { dtype.to_string() } else { format!("[{dtype}; {width}]") }
    }

    fn long(self, len: usize) -> Result<Self> {
        if self.len() != len {
            return Err(invalid!("{} have {} items, not {len}", self.name(), self.len()));
        }
        Ok(self)
    }

    fn single(self) -> Result<Self> {
        if self.0.layout.rank() != 1 {
            return Err(invalid!("{} have {} axes, not 1", self.name(), self.0.layout.rank()));
        }
        Ok(self)
    }

    fn mistyped(&self, wanted: &str) -> Error {
        Error::Type(format!("{} are {}, not {wanted}", self.name(), self.item()))
    }

    fn like(self, other: &Self) -> Result<Self> {
        if (self.0.dtype, self.0.width) != (other.0.dtype, other.0.width) {
            return Err(self.mistyped(&format!("{}, as {} are", other.item(), other.name())));
        }
        Ok(self)
    }

    fn typed(self, wanted: &str, suits: impl Fn(DType) -> bool) -> Result<Self> {
        if self.0.width == 1 && suits(self.0.dtype) { Ok(self) } else { Err(self.mistyped(wanted)) }
    }

    fn real(self) -> Result<Self> {
        self.typed("real numbers", |dtype| !dtype.is_complex())
    }

    fn index(self) -> Result<Self> {
        self.typed("i64", |dtype| dtype == DType::I64)
    }

    fn offsets(self) -> Result<Self> {
        self.typed("32-bit or 64-bit integers", |dtype| dtype.is_integral() && dtype.size() >= 4)
    }

    fn visible(self) -> Result<Self> {
        if !(1..=MAX_VISIBLE_ITEM_BYTES).contains(&(self.0.width * self.0.dtype.size())) {
            return Err(
                self.mistyped(&format!("of 1 to {MAX_VISIBLE_ITEM_BYTES} bytes, as C++ needs"))
            );
        }
        Ok(self)
    }

    /// Items that either wootz or the user's expression can compare.
    fn keys(self, source: Option<&Source>) -> Result<Self> {
        if source.is_some() { self.visible() } else { self.real() }
    }

    fn ordered(self, order: &Order) -> Result<Self> {
        match order {
            Order::Custom(_) => self.visible(),
            Order::Natural { bits: Some(bits), .. }
                if bits.start > bits.end || bits.end as usize > 8 * self.0.dtype.size() =>
            {
                Err(invalid!("bits {bits:?} are not a range within a key of {}", self.item()))
            }
            Order::Natural { .. } => self.real(),
        }
    }
}
