//! Tensors as lists of complex numbers, whatever their type and layout.

use bytemuck::{bytes_of, pod_read_unaligned};
use fastrand::Rng;
use wootz::{Complex, DType, Layout, Spec, Stream, Tensor, bf16, f16};

pub type Number = Complex<f64>;

#[derive(Clone, Debug)]
pub struct Array {
    pub dtype: DType,
    pub layout: Layout,
    /// In row-major order of their indices, and rounded to the type.
    pub values: Vec<Number>,
}

impl Array {
    /// Packed row-major.
    pub fn new<N: Into<Number>>(
        dtype: DType,
        shape: &[usize],
        values: impl IntoIterator<Item = N>,
    ) -> Self {
        let layout = Layout::row_major(shape).unwrap();
        let round = |value: N| decode(dtype, &encode(dtype, value.into()));
        let values: Vec<_> = values.into_iter().take(layout.len()).map(round).collect();
        assert_eq!(values.len(), layout.len());
        Self { dtype, layout, values }
    }

    pub fn filled(dtype: DType, shape: &[usize], value: f64) -> Self {
        Self::new(dtype, shape, std::iter::repeat(value))
    }

    /// 0, 1, 2 and so on.
    pub fn counting(dtype: DType, shape: &[usize]) -> Self {
        Self::new(dtype, shape, (0..).map(f64::from))
    }

    /// Integers so small that their products sum exactly in any order.
    pub fn small_integers(rng: &mut Rng, dtype: DType, shape: &[usize]) -> Self {
        let is_unsigned = dtype.is_integral() && !dtype.is_signed_integer();
        let mut part = || f64::from(rng.i8(if is_unsigned { 0 } else { -2 }..=2));
        Self::new(dtype, shape, std::iter::repeat_with(|| Number::new(part(), part())))
    }

    /// The same elements, with modes in a random order, some reversed and some with gaps.
    pub fn scattered(self, rng: &mut Rng) -> Self {
        let mut axes: Vec<_> = (0..self.layout.rank()).collect();
        rng.shuffle(&mut axes);
        let (mut strides, mut stride) = (vec![0; axes.len()], 1);
        for axis in axes {
            stride += isize::from(rng.u8(..4) == 0);
            strides[axis] = if rng.u8(..4) == 0 { -stride } else { stride };
            stride *= self.shape()[axis].max(1) as isize;
        }
        self.strided(&strides)
    }

    /// The same indices at other strides. Elements that come to share a place take one value.
    pub fn strided(self, strides: &[isize]) -> Self {
        let moved = Self { layout: Layout::new(self.shape(), strides).unwrap(), ..self };
        Self::from_memory(&moved.spec(), &moved.memory())
    }

    pub fn map(&self, function: impl Fn(Number) -> Number) -> Self {
        Self { values: self.values.iter().copied().map(function).collect(), ..self.clone() }
    }

    pub fn shape(&self) -> &[usize] {
        self.layout.shape()
    }

    pub fn spec(&self) -> Spec {
        Spec::strided(self.dtype, self.layout.clone())
    }

    pub fn reals(&self) -> Vec<f64> {
        assert!(self.values.iter().all(|value| value.im == 0.0));
        self.values.iter().map(|value| value.re).collect()
    }

    pub fn upload(&self, stream: &Stream) -> Tensor {
        Tensor::from_bytes(stream, &self.memory(), &self.spec()).unwrap()
    }

    pub fn download(tensor: &Tensor) -> Self {
        Self::from_memory(tensor.spec(), &tensor.to_bytes_in_memory_order().unwrap())
    }

    /// Checks the elements against exact ones, rounded once to this type.
    #[track_caller]
    pub fn assert_is(&self, exact: &[Number], context: impl std::fmt::Debug) {
        let expected = Self::new(self.dtype, &[exact.len()], exact.iter().copied()).values;
        assert_eq!(self.values.len(), expected.len(), "{context:?}");
        for (at, (got, expected)) in self.values.iter().zip(&expected).enumerate() {
            assert_eq!(got, expected, "element {at} of {}: {context:?}", self.spec());
        }
    }

    /// Gaps have every bit set, which is NaN in every floating-point type.
    fn memory(&self) -> Vec<u8> {
        let size = self.dtype.size();
        let mut memory = vec![0xff; self.layout.span().len() * size];
        for (place, &value) in places(&self.layout).zip(&self.values) {
            memory[place * size..][..size].copy_from_slice(&encode(self.dtype, value));
        }
        memory
    }

    fn from_memory(spec: &Spec, memory: &[u8]) -> Self {
        let (dtype, layout) = (spec.dtype(), spec.layout().clone());
        let read = |place| decode(dtype, &memory[place * dtype.size()..][..dtype.size()]);
        Self { values: places(&layout).map(read).collect(), dtype, layout }
    }
}

/// Each element's distance from the lowest, in row-major order of the indices.
fn places(layout: &Layout) -> impl Iterator<Item = usize> {
    let origin = -layout.span().start;
    (0..layout.len()).map(move |mut position| {
        let mut place = origin;
        for (&extent, &stride) in layout.shape().iter().zip(layout.strides()).rev() {
            place += (position % extent) as isize * stride;
            position /= extent;
        }
        place as usize
    })
}

/// Integers wrap.
fn encode(dtype: DType, value: Number) -> Vec<u8> {
    match dtype {
        DType::Bool => vec![u8::from(value.re != 0.0)],
        DType::F16 => bytes_of(&f16::from_f64(value.re)).into(),
        DType::Bf16 => bytes_of(&bf16::from_f64(value.re)).into(),
        DType::F32 => bytes_of(&(value.re as f32)).into(),
        DType::F64 => bytes_of(&value.re).into(),
        DType::C64 => bytes_of(&[value.re as f32, value.im as f32]).into(),
        DType::C128 => bytes_of(&value).into(),
        _ => (value.re as i128).to_le_bytes()[..dtype.size()].into(),
    }
}

fn decode(dtype: DType, bytes: &[u8]) -> Number {
    match dtype {
        DType::F16 => pod_read_unaligned::<f16>(bytes).to_f64().into(),
        DType::Bf16 => pod_read_unaligned::<bf16>(bytes).to_f64().into(),
        DType::F32 => f64::from(pod_read_unaligned::<f32>(bytes)).into(),
        DType::F64 => pod_read_unaligned::<f64>(bytes).into(),
        DType::C64 => {
            let [re, im] = pod_read_unaligned::<[f32; 2]>(bytes);
            Number::new(re.into(), im.into())
        }
        DType::C128 => pod_read_unaligned(bytes),
        _ => {
            let is_negative = dtype.is_signed_integer() && bytes[bytes.len() - 1] >= 0x80;
            let mut wide = [if is_negative { 0xff } else { 0 }; 16];
            wide[..bytes.len()].copy_from_slice(bytes);
            (i128::from_le_bytes(wide) as f64).into()
        }
    }
}
