//! The options of an operation.

use std::ops::Range;

use wootz_core::array::Algorithm::{self, *};
use wootz_core::array::{Bins, Order, Role};

use super::recipe::Work;
use super::{Operation, Segments};
use crate::{DType, Scalar};

impl Operation {
    /// Works on each row along this axis, rather than on the whole array. A negative one counts
    /// from the last. For a reduction, a scan, a sort, a top-k, a search, a histogram or an adjacent
    /// difference.
    pub fn axis(mut self, axis: isize) -> Self {
        self.recipe.axis = Some(axis);
        let suits = self.recipe.takes_segments()
            || matches!(self.recipe.algorithm(), None | Some(Search { .. } | Histogram { .. }));
        self.unless(suits, "axis")
    }

    /// Works on each segment of a one-axis array. Their offsets are the last inputs. For a
    /// reduction, a scan, a sort or a top-k.
    ///
    /// ```
    /// use wootz::array::{Operation, Segments};
    /// use wootz::{Device, ReduceOp, View};
    ///
    /// let inputs = [View::new(&[1.0, 2.0, 4.0], &[3])?, View::new(&[0, 2, 2, 3], &[4])?];
    /// let sum = Operation::reduce(ReduceOp::Sum).segments(Segments::Offsets);
    /// let [sums] = sum.run(Device::cpu()?.stream(), &inputs)?;
    /// assert_eq!(sums.to_vec::<f64>()?, [3.0, 0.0, 4.0]);
    /// # Ok::<(), wootz::Error>(())
    /// ```
    pub fn segments(mut self, segments: Segments) -> Self {
        self.recipe.segments = Some(segments);
        let suits = self.recipe.takes_segments();
        self.unless(suits, "segments")
    }

    /// Spares a GPU the check of the segments' offsets, and the wait for its verdict. Offsets that
    /// break the [rules](Segments), and items in no segment, then give unspecified values.
    pub fn trust_offsets(self) -> Self {
        Self { trusts_offsets: true, ..self }
    }

    /// Takes the last `count` axes of the keys as one item, for C++ to see whole or to be copied.
    /// Without keys this is said of the flags, and without those of the first input.
    pub fn item_axes(mut self, count: usize) -> Self {
        self.recipe.item_axes = count;
        self
    }

    /// Sets the type of the results of a fold, a difference or a transform, where wootz chooses the
    /// output. A fold works in that type, or in `f32` for `f16` and `bf16`, and cannot narrow.
    pub fn output_dtype(mut self, dtype: DType) -> Self {
        self.recipe.dtype = Some(dtype);
        self.only_for("output_dtype", |algorithm| {
            algorithm.fold().is_some() || matches!(algorithm, ForEach { .. })
        })
    }

    /// Sets the length of the outputs that wootz chooses, where the number of results depends on
    /// the data. By default it is the input's.
    pub fn capacity(mut self, items: usize) -> Self {
        self.recipe.capacity = Some(items);
        let counted = self.recipe.is_counted();
        self.unless(counted, "capacity")
    }

    /// Takes keys and values from the outputs that they go to, so that they are left out of the
    /// inputs of a plan or a run. A sort or a scan needs no more memory for that; a selection, a
    /// unique or a difference first copies them to the workspace. The outputs of a for-each start
    /// with their present values.
    pub fn in_place(mut self) -> Self {
        self.recipe.in_place = true;
        if let Work::Core(ForEach { update, .. }) = &mut self.recipe.work {
            *update = true;
        }
        self.only_for("in_place", |algorithm| {
            matches!(
                algorithm,
                Scan { .. } | Sort { .. } | Select { .. } | Runs { .. } | ForEach { .. }
            )
        })
    }

    /// Makes each result of a scan leave out its own value.
    pub fn exclusive(self) -> Self {
        self.change("exclusive", |algorithm| match algorithm {
            Scan { exclusive, .. } => set(exclusive, true),
            _ => false,
        })
    }

    /// Starts each fold of a reduction or a scan from this value.
    pub fn initial(self, value: impl Into<Scalar>) -> Self {
        self.initial_item([value])
    }

    /// As [`initial`](Self::initial), for an item of several elements.
    pub fn initial_item(mut self, elements: impl IntoIterator<Item: Into<Scalar>>) -> Self {
        self.scalars = elements.into_iter().map(Into::into).collect();
        self.change("initial", |algorithm| match algorithm {
            Reduce { initial, .. } | Scan { initial, .. } => set(initial, true),
            _ => false,
        })
    }

    /// Makes `argmin`, `argmax` or `argsort` also give what is at its indices, as a first output.
    pub fn with_found(mut self) -> Self {
        let suits = self.recipe.outputs == [Role::Indices];
        match self.recipe.algorithm() {
            Some(ArgReduce { .. }) => self.recipe.outputs = &[Role::Values, Role::Indices],
            Some(Sort { .. }) if suits => self.recipe.outputs = &[Role::Keys, Role::Indices],
            _ => return self.unless(false, "with_found"),
        }
        self
    }

    /// Orders a sort, a merge or a search greatest first, which puts NaN first. Equal keys still
    /// keep their order.
    pub fn descending(self) -> Self {
        self.change("descending", |algorithm| match order_of(algorithm) {
            Some(Order::Natural { descending, .. }) => set(descending, true),
            _ => false,
        })
    }

    /// Compares only these bits of the keys, where bit 0 is the lowest. As in a radix sort, a signed
    /// integer first has its top bit flipped; a negative float has every bit flipped, and another
    /// its top bit set.
    pub fn bits(self, range: Range<u32>) -> Self {
        self.change("bits", |algorithm| match order_of(algorithm) {
            Some(Order::Natural { bits, .. }) => set(bits, Some(range)),
            _ => false,
        })
    }

    /// Orders a sort, a merge or a search on a GPU by a C++ expression that is true if `a` goes
    /// strictly before `b`. It excludes `descending` and `bits`.
    pub fn comparator(self, before: &str) -> Self {
        self.change("comparator", |algorithm| match order_of(algorithm) {
            Some(order) if *order == Order::ASCENDING => set(order, Order::Custom(before.into())),
            _ => false,
        })
    }

    /// Says on a GPU, by a C++ expression of a key `a` and the next key `b`, whether they belong to
    /// one run.
    pub fn same_key(self, test: &str) -> Self {
        let by_key = self.recipe.inputs.contains(&Role::Keys);
        self.change("same_key", |algorithm| match algorithm {
            Scan { same, .. } | ReduceByKey { same, .. } | Runs { same, .. } if by_key => {
                set(same, Some(test.into()))
            }
            _ => false,
        })
    }

    /// Makes `select` or `partition` on a GPU choose by a C++ expression of the flag `x`.
    pub fn flag_test(self, expression: &str) -> Self {
        self.change("flag_test", |algorithm| match algorithm {
            Select { test: test @ None, .. } => set(test, Some(expression.into())),
            _ => false,
        })
    }

    /// Makes a histogram's last bin include its last edge, as NumPy's does.
    pub fn closed(self) -> Self {
        self.change("closed", |algorithm| match algorithm {
            Histogram { closed, .. } => set(closed, true),
            _ => false,
        })
    }

    /// Gives each channel of a histogram its own low and high bound, in row-major order.
    pub fn channel_bounds(mut self, bounds: &[[f64; 2]]) -> Self {
        self.scalars = bounds.as_flattened().iter().map(|&bound| bound.into()).collect();
        self.only_for_even_bins("channel_bounds")
    }

    /// Sets the floating-point type that a histogram's even edges are rounded to. By default it is
    /// `f32` for floats of up to 32 bits, and otherwise `f64`.
    pub fn edge_dtype(mut self, dtype: DType) -> Self {
        self.recipe.edge_dtype = Some(dtype);
        self.only_for_even_bins("edge_dtype")
    }

    fn only_for_even_bins(self, option: &'static str) -> Self {
        self.change(option, |algorithm| matches!(algorithm, Histogram { bins: Bins::Even(_), .. }))
    }

    /// `apply` tells whether the option suits the algorithm.
    fn change(mut self, option: &'static str, apply: impl FnOnce(&mut Algorithm) -> bool) -> Self {
        let suits = match &mut self.recipe.work {
            Work::Core(algorithm) => apply(algorithm),
            _ => false,
        };
        self.unless(suits, option)
    }

    /// For an option that an adjacent difference takes too.
    fn only_for(self, option: &'static str, suits: impl FnOnce(&Algorithm) -> bool) -> Self {
        let suits = self.recipe.algorithm().is_none_or(suits);
        self.unless(suits, option)
    }

    fn unless(mut self, suits: bool, option: &'static str) -> Self {
        self.recipe.misfit = self.recipe.misfit.or((!suits).then_some(option));
        self
    }
}

fn set<T>(field: &mut T, value: T) -> bool {
    *field = value;
    true
}

fn order_of(algorithm: &mut Algorithm) -> Option<&mut Order> {
    match algorithm {
        Sort { order } | Merge { order } | Search { order, .. } => Some(order),
        _ => None,
    }
}
