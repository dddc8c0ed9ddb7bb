//! An attention problem as every one of its kernels sees it (nn/attention/scores.cuh).

use wootz_core::DType;
use wootz_core::nn::{Attention, NnProblem, Operand, Role};

use crate::kernel::Writer;
use crate::steps::call::Call;
use crate::steps::place::{Address, Array, Base};

/// Sums of a few extents below this fit 32 bits.
const NARROW_EXTENT: usize = 1 << 29;

/// What a kernel that goes through the scores computes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    Forward,
    /// The gradients of the queries and of the bias.
    Queries,
    /// Those of the keys and the values.
    Keys,
}

impl Pass {
    pub fn inputs(self) -> &'static [Role] {
        match self {
            Self::Forward => &[Role::Q, Role::K, Role::V],
            _ => &[Role::Q, Role::K, Role::V, Role::DY],
        }
    }

    pub fn outputs(self) -> &'static [Role] {
        match self {
            Self::Forward => &[Role::Y],
            _ => &[Role::DQ, Role::DK, Role::DV],
        }
    }

    /// What a candidate's name starts with.
    pub fn prefix(self) -> &'static str {
        match self {
            Self::Forward => "",
            Self::Queries => "queries: ",
            Self::Keys => "keys: ",
        }
    }
}

#[derive(Clone)]
pub(super) struct Job<'a> {
    problem: &'a NnProblem,
    pub options: Attention,
    pub element: DType,
    pub batch: usize,
    pub heads: usize,
    pub key_heads: usize,
    pub queries: usize,
    pub keys: usize,
    /// Those that some query may see.
    pub seen_keys: usize,
    /// Query `i` sees no key past `i + causal`.
    causal: isize,
    /// Whether the queries stand for the problem's heads.
    is_folded: bool,
    pub width: usize,
    pub value_width: usize,
    /// For the gradient: what nn/attention/means.cuh writes.
    pub means: Option<Array>,
}

/// An operand's name in a kernel's parameter.
pub(super) fn field(role: Role) -> String {
    format!("{role:?}").to_lowercase()
}

/// Whether every line's features are neighbours, from a multiple of these bytes on.
pub(super) fn has_aligned_lines(operand: &Operand, bytes: usize) -> bool {
    let is_aligned =
        |axis| (operand.stride(axis).unsigned_abs() * operand.dtype.size()).is_multiple_of(bytes);
    operand.alignment >= bytes && operand.stride(3) == 1 && (0..3).all(is_aligned)
}

impl<'a> Job<'a> {
    pub fn new(problem: &'a NnProblem, options: Attention) -> Self {
        let (q, v) = (problem.input(Role::Q).1, problem.input(Role::V).1);
        let [batch, heads, queries, width] = std::array::from_fn(|axis| q.shape()[axis]);
        let [_, key_heads, keys, value_width] = std::array::from_fn(|axis| v.shape()[axis]);
        let element = q.dtype;
        let causal = options.causal.unwrap_or(isize::MAX).clamp(-(queries as isize), keys as isize);
        Self {
            problem,
            options,
            element,
            batch,
            heads,
            key_heads,
            queries,
            keys,
            seen_keys: keys.min(queries.saturating_add_signed(causal)),
            causal,
            is_folded: false,
            width,
            value_width,
            means: None,
        }
    }

    /// If each head has one query, the same job with the heads of a group as the queries of one
    /// head, so that they share a tile.
    pub fn folded(&self) -> Self {
        let (heads, queries, causal) = (self.key_heads, self.group(), self.keys as isize);
        if self.queries == 1 {
            Self { heads, queries, causal, is_folded: true, ..self.clone() }
        } else {
            self.clone()
        }
    }

    /// The queries of all heads.
    pub fn rows(&self) -> usize {
        self.batch * self.heads * self.queries
    }

    fn strides(&self, operand: &Operand) -> [isize; 4] {
        let stride = |axis| if axis < operand.shape().len() { operand.stride(axis) } else { 0 };
        let [batch, head, line, feature] = [0, 1, 2, 3].map(stride);
        if self.is_folded && !matches!(operand.role, Role::K | Role::V) {
            [batch, head * self.queries as isize, head, feature]
        } else {
            [batch, head, line, feature]
        }
    }

    pub fn number(&self) -> DType {
        self.problem.arithmetic().dtype()
    }

    /// The heads of queries for each head of keys.
    pub fn group(&self) -> usize {
        self.heads / self.key_heads.max(1)
    }

    /// The heads and the lines of the side that a pass deals out to blocks.
    pub fn own_side(&self, pass: Pass) -> [usize; 2] {
        if pass == Pass::Keys { [self.key_heads, self.keys] } else { [self.heads, self.queries] }
    }

    pub fn is_narrow(&self) -> bool {
        let extents =
            [self.batch, self.heads, self.queries, self.keys, self.width, self.value_width];
        extents.iter().all(|&extent| extent < NARROW_EXTENT)
    }

    /// Whether a score needs no more than its product and its place.
    pub fn is_plain(&self) -> bool {
        !self.options.dropout && self.find(Role::Bias).or(self.find(Role::DBias)).is_none()
    }

    pub fn find(&self, role: Role) -> Option<(Address, &'a Operand)> {
        let input = self.problem.find_input(role).map(|(index, one)| (Base::Input(index), one));
        let output =
            || self.problem.find_output(role).map(|(index, one)| (Base::Output(index), one));
        input.or_else(output).map(|(base, operand)| (Address { base, offset: 0 }, operand))
    }

    /// A `View` field, if there is such an operand.
    fn view(&self, call: Call, role: Role) -> Call {
        let Some((address, operand)) = self.find(role) else { return call };
        let is_packed = !matches!(role, Role::Bias | Role::DBias)
            && has_aligned_lines(operand, 16)
            && operand.shape()[3].is_multiple_of(8);
        let of = format!("View<{}, {is_packed}>", Writer::type_name(operand.dtype));
        call.strided(of, &field(role), address, &self.strides(operand))
    }

    /// Adds the shape, the options and these operands. A kernel of no pass gets no bias, and none
    /// gets an empty one, since each reads some element of it.
    pub fn describe(&self, call: Call, pass: Option<Pass>, roles: &[Role]) -> Call {
        let bias = pass.and(self.find(Role::Bias)).map(|(_, bias)| bias);
        let bias = bias.filter(|bias| !bias.layout.is_empty());
        let writes_bias = pass == Some(Pass::Queries) && self.find(Role::DBias).is_some();
        let log_sums = self.find(Role::LogSumExp);
        let (first, strides) = match log_sums {
            Some((first, sums)) => (first, self.strides(sums)),
            None => (Address { base: Base::Workspace, offset: 0 }, [0; 4]),
        };
        let mut call = call
            .code("#include \"nn/attention/view.cuh\"")
            .alias("Element", self.element)
            .alias("Number", self.number())
            .alias("Index", if self.is_narrow() { "i32" } else { "i64" })
            .switch("MASKED", bias.is_some_and(|bias| bias.dtype == DType::Bool))
            .switch("BIASED", bias.is_some_and(|bias| bias.dtype.is_float()))
            .switch("DROPS", self.options.dropout)
            .switch("WRITES_BIAS", writes_bias)
            .flag("OWNS_KEYS", pass == Some(Pass::Keys))
            .number("heads", self.heads)
            .number("group", self.group())
            .number("queries", self.queries)
            .number("keys", self.keys)
            .number("width", self.width)
            .number("value_width", self.value_width)
            .number("seen_keys", self.seen_keys)
            .number("causal", self.causal as usize)
            .number("has_log_sums", log_sums.is_some().into())
            .strided("View<Number, false>", "log_sums", first, &strides)
            .scalars("scale", self.number(), 0..1);
        if let Some(bias) = bias {
            let run = usize::from(bias.stride(3) == 1)
                + usize::from(has_aligned_lines(bias, 2 * bias.dtype.size()));
            call =
                call.alias("BiasElement", Writer::type_name(bias.dtype)).constant("BIAS_RUN", run);
            call = self.view(call, Role::Bias);
        }
        if writes_bias {
            call = self.view(call, Role::DBias);
        }
        if self.options.dropout {
            call = call.dropping("dropping");
        }
        if let Some(means) = &self.means {
            call = call.pointer("means", means);
        }
        roles.iter().fold(call, |call, &role| self.view(call, role))
    }
}
