//! Convolution descriptors.

use wootz::{DType, Result, Spec, nn};
use wootz_core::invalid;
use wootz_ffi::{Out, give, given, put, put_all};

use crate::status::{Status, call, destroy};
use crate::tensor::{Descriptor, counts, list, narrowed, put_each, spec};

const TRANSPOSE: i32 = 1;
const LAST_MODE: i32 = 3;

/// Each list has an entry for each spatial axis.
pub struct Window {
    mode: i32,
    padding: Vec<usize>,
    stride: Vec<usize>,
    dilation: Vec<usize>,
    output_padding: Vec<usize>,
    groups: usize,
    /// They change nothing: every result is repeatable, and none is computed in a lower precision.
    attributes: [i32; 3],
}

impl Window {
    fn new(mode: i32, [padding, stride, dilation]: [&[i32]; 3]) -> Result<Self> {
        if !(0..=LAST_MODE).contains(&mode) {
            return Err(invalid!("{mode} is no mode of convolution"));
        }
        Ok(Self {
            mode,
            output_padding: vec![0; padding.len()],
            padding: counts("paddings", padding, 0)?,
            stride: counts("strides", stride, 1)?,
            dilation: counts("dilations", dilation, 1)?,
            groups: 1,
            attributes: [0; 3],
        })
    }

    /// The forward operation.
    pub fn operation(&self) -> nn::Operation {
        let operation = match self.mode {
            TRANSPOSE => {
                nn::Operation::transposed_convolution().output_padding(&self.output_padding)
            }
            _ => nn::Operation::convolution(),
        };
        let padding = Vec::from_iter(self.padding.iter().map(|&amount| [amount as isize; 2]));
        operation
            .padding(&padding)
            .stride(&self.stride)
            .dilation(&self.dilation)
            .groups(self.groups)
    }

    pub fn check_rank(&self, x: &Spec) -> Result<()> {
        let (axes, shape) = (self.padding.len(), x.shape());
        if shape.len() != axes + 2 {
            return Err(invalid!("the convolution has {axes} spatial axes, but x is {shape:?}"));
        }
        Ok(())
    }

    fn lists(&self) -> Result<[Vec<i32>; 3]> {
        Ok([narrowed(&self.padding)?, narrowed(&self.stride)?, narrowed(&self.dilation)?])
    }

    fn attribute(attribute: i32) -> Result<usize> {
        let known = usize::try_from(attribute).ok().filter(|&at| at < 3);
        known.ok_or_else(|| invalid!("a convolution has no attribute {attribute}"))
    }
}

fn output_shape(
    window: Option<&Window>,
    x: Option<&Descriptor>,
    w: Option<&Descriptor>,
) -> Result<Vec<i32>> {
    let (window, inputs) = (given("the descriptor", window)?, [spec("x", x)?, spec("w", w)?]);
    window.check_rank(inputs[0])?;
    let inputs = inputs.map(|input| Spec::strided(DType::F32, input.layout().clone()));
    narrowed(window.operation().plan(&wootz_ffi::host()?, &inputs)?.outputs()[0].shape())
}

fn change(window: Option<&mut Window>, how: impl FnOnce(&mut Window) -> Result<()>) -> Status {
    call(|| how(given("the descriptor", window)?))
}

#[unsafe(no_mangle)]
extern "C" fn miopenCreateConvolutionDescriptor(window: Out<'_, Box<Window>>) -> Status {
    call(|| {
        give("the place for the descriptor", window, Window::new(0, [&[0; 2], &[1; 2], &[1; 2]])?)
    })
}

#[unsafe(no_mangle)]
extern "C" fn miopenDestroyConvolutionDescriptor(window: Option<Box<Window>>) -> Status {
    destroy(window)
}

#[unsafe(no_mangle)]
extern "C" fn miopenInitConvolutionDescriptor(
    window: Option<&mut Window>,
    mode: i32,
    pad_h: i32,
    pad_w: i32,
    stride_h: i32,
    stride_w: i32,
    dilation_h: i32,
    dilation_w: i32,
) -> Status {
    let lists: [&[i32]; 3] = [&[pad_h, pad_w], &[stride_h, stride_w], &[dilation_h, dilation_w]];
    change(window, |window| Window::new(mode, lists).map(|new| *window = new))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn miopenInitConvolutionNdDescriptor(
    window: Option<&mut Window>,
    axes: i32,
    padding: *const i32,
    stride: *const i32,
    dilation: *const i32,
    mode: i32,
) -> Status {
    change(window, |window| {
        // SAFETY: the caller gives an entry for each axis.
        let read = |start| unsafe { list("a list of the window", start, axes) };
        Window::new(mode, [read(padding)?, read(stride)?, read(dilation)?]).map(|new| *window = new)
    })
}

#[unsafe(no_mangle)]
extern "C" fn miopenSetConvolutionGroupCount(window: Option<&mut Window>, groups: i32) -> Status {
    change(window, |window| counts("groups", &[groups], 1).map(|groups| window.groups = groups[0]))
}

#[unsafe(no_mangle)]
extern "C" fn miopenSetTransposeConvOutputPadding(
    window: Option<&mut Window>,
    h: i32,
    w: i32,
) -> Status {
    // SAFETY: the list has two entries.
    unsafe { miopenSetTransposeConvNdOutputPadding(window, 2, [h, w].as_ptr()) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn miopenSetTransposeConvNdOutputPadding(
    window: Option<&mut Window>,
    axes: i32,
    amounts: *const i32,
) -> Status {
    change(window, |window| {
        // SAFETY: the caller gives an entry for each axis.
        let amounts =
            counts("output paddings", unsafe { list("the list of paddings", amounts, axes) }?, 0)?;
        if amounts.len() != window.padding.len() {
            return Err(invalid!(
                "the convolution has {} spatial axes, not {axes}",
                window.padding.len()
            ));
        }
        window.output_padding = amounts;
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn miopenSetConvolutionAttribute(
    window: Option<&mut Window>,
    attribute: i32,
    value: i32,
) -> Status {
    change(window, |window| Window::attribute(attribute).map(|at| window.attributes[at] = value))
}

#[unsafe(no_mangle)]
extern "C" fn miopenGetConvolutionAttribute(
    window: Option<&Window>,
    attribute: i32,
    value: Out<'_, i32>,
) -> Status {
    call(|| {
        put(
            "the place for the value",
            value,
            given("the descriptor", window)?.attributes[Window::attribute(attribute)?],
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn miopenGetConvolutionGroupCount(
    window: Option<&Window>,
    groups: Out<'_, i32>,
) -> Status {
    call(|| put("the place for the count", groups, given("the descriptor", window)?.groups as i32))
}

#[unsafe(no_mangle)]
extern "C" fn miopenGetConvolutionSpatialDim(
    window: Option<&Window>,
    axes: Out<'_, i32>,
) -> Status {
    call(|| {
        put("the place for the count", axes, given("the descriptor", window)?.padding.len() as i32)
    })
}

#[unsafe(no_mangle)]
extern "C" fn miopenGetConvolutionDescriptor(
    window: Option<&Window>,
    mode: Out<'_, i32>,
    pad_h: Out<'_, i32>,
    pad_w: Out<'_, i32>,
    stride_h: Out<'_, i32>,
    stride_w: Out<'_, i32>,
    dilation_h: Out<'_, i32>,
    dilation_w: Out<'_, i32>,
) -> Status {
    call(|| {
        let window = given("the descriptor", window)?;
        put_each(
            [pad_h, pad_w, stride_h, stride_w, dilation_h, dilation_w],
            &window.lists()?.concat(),
        )?;
        put("the place for the mode", mode, window.mode)
    })
}

/// The places for the count and the mode may be null.
#[unsafe(no_mangle)]
unsafe extern "C" fn miopenGetConvolutionNdDescriptor(
    window: Option<&Window>,
    wanted: i32,
    axes: Out<'_, i32>,
    padding: *mut i32,
    stride: *mut i32,
    dilation: *mut i32,
    mode: Out<'_, i32>,
) -> Status {
    call(|| {
        let window = given("the descriptor", window)?;
        for (to, list) in [padding, stride, dilation].into_iter().zip(window.lists()?) {
            let part = list.get(..wanted as usize).ok_or_else(|| {
                invalid!("the convolution has {} spatial axes, not {wanted}", list.len())
            })?;
            // SAFETY: the caller gives room for as many as it wants.
            unsafe { put_all("a list of the window", to, part) }?;
        }
        axes.map(|to| to.write(window.padding.len() as i32));
        mode.map(|to| to.write(window.mode));
        Ok(())
    })
}

#[unsafe(no_mangle)]
extern "C" fn miopenGetConvolutionForwardOutputDim(
    window: Option<&Window>,
    x: Option<&Descriptor>,
    filters: Option<&Descriptor>,
    n: Out<'_, i32>,
    c: Out<'_, i32>,
    h: Out<'_, i32>,
    w: Out<'_, i32>,
) -> Status {
    call(|| put_each([n, c, h, w], &output_shape(window, x, filters)?))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn miopenGetConvolutionNdForwardOutputDim(
    window: Option<&Window>,
    x: Option<&Descriptor>,
    w: Option<&Descriptor>,
    rank: Out<'_, i32>,
    lengths: *mut i32,
) -> Status {
    call(|| {
        let shape = output_shape(window, x, w)?;
        put("the place for the rank", rank, shape.len() as i32)?;
        // SAFETY: the caller gives room for each axis.
        unsafe { put_all("the list of lengths", lengths, &shape) }
    })
}
