//! Writes the part of a kernel's text that depends on the problem.

use std::fmt::{Display, Write};
use std::sync::Arc;

use wootz_core::{Activation, DType, Expr};

use super::parameters::ScalarSource;
use super::{Grid, Kernel, Operands, Parameters};
use crate::plan::Launch;

/// Room for the text around a kernel's definitions.
const FRAME_BYTES: usize = 768;

/// How the elements of a pack lie in an operand. digits.cuh has the same list.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Packed,
    Broadcast,
    Strided,
    Turned,
}

/// Appends formatted text to a `String`, which cannot fail.
macro_rules! append {
    ($text:expr, $($format:tt)*) => {{
        let _ = write!($text, $($format)*);
    }};
}

pub(crate) struct Writer<'a> {
    operands: &'a Operands,
    definitions: String,
    scalars: Vec<ScalarSource>,
}

impl<'a> Writer<'a> {
    pub fn new(operands: &'a Operands) -> Self {
        Self { operands, definitions: String::with_capacity(4096), scalars: Vec::new() }
    }

    /// The kernel library's name for a type.
    pub fn type_name(dtype: DType) -> &'static str {
        if dtype == DType::Bool { "boolean" } else { dtype.name() }
    }

    pub fn line(&mut self, text: impl Display) {
        append!(self.definitions, "{text}\n");
    }

    /// Opens a struct with these constants, in which a flag is 0 or 1. `close` ends it.
    pub fn open(&mut self, name: &str, constants: &[(&str, usize)]) {
        append!(self.definitions, "struct {name} {{\n");
        self.constants(constants);
    }

    pub fn constants(&mut self, constants: &[(&str, usize)]) {
        for (constant, value) in constants {
            // There are a hundred of these in a plan, and `write!` would be a tenth of its time.
            let mut digits = itoa::Buffer::new();
            self.definitions.extend([
                "    static constexpr int ",
                constant,
                " = ",
                digits.format(*value),
                ";\n",
            ]);
        }
    }

    pub fn output_access(&mut self, access: Access) {
        self.line(format_args!("    static constexpr Access OUTPUT_ACCESS = Access::{access:?};"));
    }

    pub fn close(&mut self) {
        self.line("};");
    }

    /// An expression over packs, in the form that `evaluate` in nest.cuh takes.
    pub fn expression(
        &mut self,
        name: &str,
        expr: &Expr,
        width: usize,
        access: impl Fn(usize) -> Access,
    ) {
        self.open(name, &[("WIDTH", width)]);
        let (mut fields, mut loads) = (String::with_capacity(64), String::with_capacity(256));
        for input in expr.inputs() {
            let (dtype, access) =
                (Self::type_name(self.operands.inputs[input].dtype), access(input));
            append!(fields, " Pack<{dtype}, WIDTH> x{input};");
            let guard = self.guard(expr, input);
            append!(
                loads,
                "        if ({guard}) inputs.x{input} = place.template read<{input}, {dtype}, WIDTH, Access::{access:?}>();\n"
            );
        }
        let is_identity = match expr {
            Expr::Scaled(index, value) if **value == Expr::Accumulator => {
                format!("op::equals({}, 1)", self.scalar(ScalarSource::Argument(*index)))
            }
            _ => (*expr == Expr::Accumulator).to_string(),
        };
        let value = self.value(expr, &|input| format!("convert<Number>(inputs.x{input}[i])"));
        append!(
            self.definitions,
            "    struct Inputs {{{fields} }};
    template <class Where> static WOOTZ_FN Inputs load(const Params& params, const Where& place) {{
        Inputs inputs = {{}};
{loads}        return inputs;
    }}
    static WOOTZ_FN bool is_identity(const Params& params) {{ return {is_identity}; }}
    static WOOTZ_FN Number value(const Params& params, const Inputs& inputs, int i, Number accumulator) {{ return {value}; }}
}};
"
        );
    }

    /// A member function `apply` for an expression of one input.
    pub fn operator(&mut self, expr: &Expr) {
        let value = self.value(expr, &|_| "x".into());
        self.line(format_args!(
            "    static WOOTZ_FN Number apply(const Params& params, Number x) {{ return {value}; }}"
        ));
    }

    /// The condition on a run's scalars under which `expr` reads `input`.
    pub fn guard(&mut self, expr: &Expr, input: usize) -> String {
        match expr {
            _ if !expr.contains(&Expr::Input(input)) => "false".into(),
            Expr::Scaled(index, value) => {
                let scalar = self.scalar(ScalarSource::Argument(*index));
                format!("(!op::equals({scalar}, 0) && {})", self.guard(value, input))
            }
            Expr::Unary(_, value) | Expr::Activate(_, value) => self.guard(value, input),
            Expr::Binary(_, left, right) | Expr::ActivationGradient(_, left, right) => {
                format!("({} || {})", self.guard(left, input), self.guard(right, input))
            }
            Expr::Input(_) | Expr::Accumulator | Expr::Constant(_) => "true".into(),
        }
    }

    /// Constants travel as scalars, since a mean's count would otherwise be part of the text.
    fn scalar(&mut self, source: ScalarSource) -> String {
        let index = self.scalars.iter().position(|&known| known == source).unwrap_or_else(|| {
            self.scalars.push(source);
            self.scalars.len() - 1
        });
        format!("params.scalars[{index}].value")
    }

    fn value(&mut self, expr: &Expr, input: &dyn Fn(usize) -> String) -> String {
        match expr {
            Expr::Input(index) => input(*index),
            Expr::Accumulator => "accumulator".into(),
            Expr::Constant(bits) => self.scalar(ScalarSource::Constant(*bits)),
            Expr::Scaled(index, value) => {
                format!(
                    "op::scale({}, {})",
                    self.scalar(ScalarSource::Argument(*index)),
                    self.value(value, input)
                )
            }
            Expr::Unary(op, value) => format!("op::{op}({})", self.value(value, input)),
            Expr::Binary(op, left, right) => {
                format!("op::{op}({}, {})", self.value(left, input), self.value(right, input))
            }
            Expr::Activate(function, x) => self.curve(*function, "value", x, input),
            Expr::ActivationGradient(function, x, dy) => {
                let slope = self.curve(*function, "slope", x, input);
                format!("activation::chain({slope}, {})", self.value(dy, input))
            }
        }
    }

    /// The `part` of an activation at `x`: its value or its slope.
    fn curve(
        &mut self,
        function: Activation,
        part: &str,
        x: &Expr,
        input: &dyn Fn(usize) -> String,
    ) -> String {
        const INCLUDE: &str = "#include \"activations.cuh\"\n";
        if !self.definitions.starts_with(INCLUDE) {
            self.definitions.insert_str(0, INCLUDE);
        }
        let [a, b, c] =
            function.parameters().map(|one| self.scalar(ScalarSource::Constant(one.to_bits())));
        format!("activation::{function}_{part}<Number>({}, {a}, {b}, {c})", self.value(x, input))
    }

    /// `files` are the engine's, and the last of them defines `entry`.
    pub fn finish(
        mut self,
        entry: &'static str,
        files: Vec<&'static str>,
        threads: usize,
        shared_bytes: usize,
        grid: &Grid<'_>,
    ) -> Launch {
        if self.scalars.is_empty() {
            self.scalars.push(ScalarSource::Constant(0));
        }
        let inputs = self.operands.inputs.len().max(1);
        let [first, second] = self
            .operands
            .bounds
            .each_ref()
            .map(|bounds| bounds.as_ref().map_or(0, |bounds| bounds.coordinates));
        // Inside the namespace, our names hide those that a compiler predefines.
        let mut source = String::with_capacity(self.definitions.len() + FRAME_BYTES);
        append!(
            source,
            "#include \"wootz/memory.cuh\"\n#include \"wootz/operators.cuh\"\n\
             #include \"wootz/warp.cuh\"\nnamespace wootz {{\n\
             using Index = {};\nusing Number = {};\nusing Output = {};\n\
             constexpr int INPUTS = {inputs}, SCALARS = {}, SETTINGS = {}, DIGITS = {};\n\
             constexpr int COORDINATES_0 = {first}, COORDINATES_1 = {second};\n#include \"nest.cuh\"\n",
            if grid.is_wide(self.operands) { "i64" } else { "i32" },
            self.operands.arithmetic,
            Self::type_name(self.operands.output.dtype),
            self.scalars.len(),
            grid.setting_capacity(),
            grid.digit_capacity(),
        );
        source += &self.definitions;
        source.extend(files.iter().flat_map(|file| ["#include \"", file, "\"\n"]));
        source += "}  // namespace wootz\n";
        Launch {
            kernel: Arc::new(Kernel { entry, threads, shared_bytes, starts_early: false, source }),
            blocks: grid.blocks,
            parameters: Parameters::new(self.operands, inputs, self.scalars, grid),
        }
    }
}
