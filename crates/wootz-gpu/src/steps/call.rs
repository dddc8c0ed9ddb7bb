//! One launch of an array kernel. Each field is stated once, for both `Params` and its bytes.

use std::fmt::Display;

use wootz_core::nn::Dropping;
use wootz_core::{Arguments, DType, Result};

use super::place::{Address, Array};
use crate::kernel::{Kernel, TENSOR_MAP_BYTES, TensorMap, Writer};
use crate::runtime::Function;

/// Part of a parameter that a run fills in.
#[derive(Clone, Copy)]
enum Gap {
    Pointer(Address),
    /// The run's scalar with this index, or zero if there are fewer.
    Scalar(usize, DType),
    ScalarCount,
    FirstScalar,
    /// What the run's last three scalars make.
    Dropping,
}

/// A kernel's definitions and parameter, while they are being written.
///
/// The text is sequences.cuh; then, inside `namespace wootz`, `THREADS`, `SHARED_BYTES`, the
/// definitions in order and `struct Params`; then the kernel's file, which may include others.
#[derive(Clone)]
pub(crate) struct Call {
    entry: &'static str,
    file: &'static str,
    threads: usize,
    shared_bytes: usize,
    definitions: String,
    fields: String,
    parameter: Parameter,
}

/// The bytes of `Params`, with their gaps.
#[derive(Clone, Default)]
pub(crate) struct Parameter {
    template: Vec<u8>,
    gaps: Vec<(usize, Gap)>,
    /// The first fields.
    maps: Vec<(TensorMap, Address)>,
    /// How many of a run's scalars one launch takes, if it is repeated for the rest.
    scalars_at_once: Option<usize>,
}

impl Call {
    /// `file`, in `kernels/array/` unless it starts with `nn/`, defines `entry` with `WOOTZ_ARRAY_KERNEL`.
    pub fn new(entry: &'static str, file: &'static str, threads: usize) -> Self {
        let (definitions, fields, parameter) = Default::default();
        Self { entry, file, threads, shared_bytes: 0, definitions, fields, parameter }
    }

    /// Dynamic shared memory, for what is past the 48 KiB that a kernel may declare.
    pub fn shared_bytes(self, shared_bytes: usize) -> Self {
        Self { shared_bytes, ..self }
    }

    pub fn threads(self, threads: usize) -> Self {
        Self { threads, ..self }
    }

    /// Any C++ at namespace scope.
    pub fn code(mut self, text: impl Display) -> Self {
        self.definitions += &format!("{text}\n");
        self
    }

    pub fn constant(self, name: &str, value: usize) -> Self {
        self.code(format_args!("constexpr int {name} = {value};"))
    }

    pub fn flag(self, name: &str, value: bool) -> Self {
        self.code(format_args!("constexpr bool {name} = {value};"))
    }

    /// A flag that `#if` can test.
    pub fn switch(self, name: &str, value: bool) -> Self {
        self.code(format_args!("#define {name} {}", u8::from(value)))
    }

    pub fn alias(self, name: &str, of: impl Display) -> Self {
        self.code(format_args!("using {name} = {of};"))
    }

    /// An `i64` field.
    pub fn number(self, name: &str, value: usize) -> Self {
        self.field("i64", name).word(value as u64)
    }

    /// A field that `[]` indexes.
    pub fn numbers(self, name: &str, values: &[usize]) -> Self {
        let call = self.field(format_args!("Item<i64, {}>", values.len()), name);
        values.iter().fold(call, |call, &value| call.word(value as u64))
    }

    /// A field of any type that is aligned to 8 bytes: a pointer, if there is one, and then these words.
    pub fn record(
        self,
        of: impl Display,
        name: &str,
        pointer: Option<Address>,
        words: impl IntoIterator<Item = u64>,
    ) -> Self {
        let call = pointer.into_iter().fold(self.field(of, name), Self::address);
        words.into_iter().fold(call, Self::word)
    }

    /// A field that points at an array's first item.
    pub fn pointer(self, name: &str, array: &Array) -> Self {
        self.field(format_args!("{}*", array.item_type()), name).address(array.address)
    }

    /// A field of a type that holds a pointer and then these `i64` strides.
    pub fn strided(self, of: impl Display, name: &str, first: Address, strides: &[isize]) -> Self {
        let call = self.field(of, name).address(first);
        strides.iter().fold(call, |call, &stride| call.word(stride as u64))
    }

    /// A `TensorMap` field, of hopper/tensor_copy.cuh. These come before all other fields.
    pub fn tensor_map(self, name: &str, map: TensorMap, address: Address) -> Self {
        let mut call = self.field("TensorMap", name);
        call.parameter.maps.push((map, address));
        call.parameter.template.extend([0; TENSOR_MAP_BYTES]);
        call
    }

    /// A `Rows` field for a kernel that makes no use of alignment, and so serves every one.
    pub fn items(self, name: &str, array: &Array) -> Self {
        self.array(name, &Array { alignment: 1, ..array.clone() })
    }

    /// A `Rows` field.
    pub fn array(self, name: &str, array: &Array) -> Self {
        let (item, packed, modes) = (array.item_type(), array.is_packed(), array.rows.len());
        // Only wide accesses care, so narrower alignments share a kernel.
        let alignment =
            if packed && array.alignment >= 16 { array.alignment } else { array.dtype.alignment() };
        let call = self.field(format_args!("Rows<{item}, {packed}, {alignment}, {modes}>"), name);
        let call = call.address(array.address).word(array.step as u64).word(array.len as u64);
        let rows = if modes == 0 { &[(1, 0)] } else { &array.rows[..] };
        rows.iter().fold(call, |call, &(extent, step)| call.word(extent as u64).word(step as u64))
    }

    /// A `Scalars` field, which holds the run's scalars with these indices as elements of `dtype`.
    pub fn scalars(self, name: &str, dtype: DType, indices: std::ops::Range<usize>) -> Self {
        let element = Writer::type_name(dtype);
        let mut call = self.field(format_args!("Scalars<{element}, {}>", indices.len()), name);
        let Parameter { template, gaps, .. } = &mut call.parameter;
        for index in indices {
            gaps.push((template.len(), Gap::Scalar(index, dtype)));
            template.resize(template.len() + dtype.size(), 0);
        }
        template.resize(template.len().next_multiple_of(8), 0);
        call
    }

    /// A `Dropping` field, of nn/philox.cuh, made from the run's last three scalars.
    pub fn dropping(self, name: &str) -> Self {
        let mut call = self.field("Dropping", name);
        call.definitions.insert_str(0, "}\n#include \"nn/philox.cuh\"\nnamespace wootz {\n");
        call.parameter.gaps.push((call.parameter.template.len(), Gap::Dropping));
        [0; 4].into_iter().fold(call, Self::word)
    }

    /// An `i64` field that holds how many scalars the run has.
    pub fn scalar_count(self, name: &str) -> Self {
        let mut call = self.field("i64", name);
        call.parameter.gaps.push((call.parameter.template.len(), Gap::ScalarCount));
        call.word(0)
    }

    /// Repeats the launch for each `count` of the run's scalars, since a parameter is small. The
    /// indices of `scalars` then count from this `i64` field.
    pub fn repeat_for_scalars(self, name: &str, count: usize) -> Self {
        let mut call = self.field("i64", name);
        call.parameter.scalars_at_once = Some(count);
        call.parameter.gaps.push((call.parameter.template.len(), Gap::FirstScalar));
        call.word(0)
    }

    fn field(mut self, of: impl Display, name: &str) -> Self {
        self.fields += &format!("    {of} {name};\n");
        self
    }

    fn word(mut self, word: u64) -> Self {
        self.parameter.template.extend(word.to_le_bytes());
        self
    }

    fn address(mut self, address: Address) -> Self {
        self.parameter.gaps.push((self.parameter.template.len(), Gap::Pointer(address)));
        self.word(0)
    }

    pub fn finish(self) -> (Kernel, Parameter) {
        let Self { entry, file, threads, shared_bytes, definitions, fields, mut parameter } = self;
        if !parameter.maps.is_empty() {
            // `Params` is then aligned as a map is.
            parameter.template.resize(parameter.template.len().next_multiple_of(64), 0);
        }
        let folder = if file.starts_with("nn/") { "" } else { "array/" };
        let source = format!(
            "#include \"array/sequences.cuh\"
namespace wootz {{
constexpr int THREADS = {threads}, SHARED_BYTES = {shared_bytes};
{definitions}struct Params {{
{fields}}};
static_assert(sizeof(Params) == {}, \"the host lays out the parameter as the compiler does\");
}}  // namespace wootz
#include \"{folder}{file}\"
",
            parameter.template.len()
        );
        (Kernel { entry, threads, shared_bytes, starts_early: true, source }, parameter)
    }
}

impl Parameter {
    pub fn template(&self) -> &[u8] {
        &self.template
    }

    /// The first scalar of each launch.
    pub fn repeats(&self, arguments: &Arguments<'_>) -> impl Iterator<Item = usize> {
        (0..arguments.scalars.len().max(1)).step_by(self.scalars_at_once.unwrap_or(usize::MAX))
    }

    /// Writes the tensor maps into a copy of the template.
    pub fn encode_maps(
        &self,
        bytes: &mut [u8],
        arguments: &Arguments<'_>,
        function: &dyn Function,
    ) -> Result<()> {
        for (gap, (map, address)) in bytes.as_chunks_mut().0.iter_mut().zip(&self.maps) {
            *gap = function.encode(map, address.locate(arguments).expose_provenance() as u64)?;
        }
        Ok(())
    }

    /// Fills the gaps in a copy of the template.
    pub fn complete(&self, bytes: &mut [u8], arguments: &Arguments<'_>, first: usize) {
        for &(start, gap) in &self.gaps {
            let (value, size) = match gap {
                Gap::Pointer(address) => (address.locate(arguments).expose_provenance() as u128, 8),
                Gap::Scalar(index, dtype) => (
                    arguments.scalars.get(first + index).map_or(0, |scalar| scalar.to_bits(dtype)),
                    dtype.size(),
                ),
                Gap::ScalarCount => (arguments.scalars.len() as u128, 8),
                Gap::FirstScalar => (first as u128, 8),
                Gap::Dropping => {
                    let scalars = &arguments.scalars[arguments.scalars.len() - 3..];
                    let Dropping { threshold, scale, seed, offset } =
                        Dropping::new(scalars).expect("a run's scalars were checked");
                    let words = [threshold, scale.to_bits(), seed, offset].map(u64::to_le_bytes);
                    bytes[start..][..32].copy_from_slice(words.as_flattened());
                    continue;
                }
            };
            bytes[start..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
        }
    }
}
