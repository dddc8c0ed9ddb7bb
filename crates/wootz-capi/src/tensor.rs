//! Tensors that wootz owns.

use wootz::{DeviceKind, Layout, Operation, Result, Spec, Stream, Tensor, View};
use wootz_core::invalid;
use wootz_ffi::{Out, array, give, given, put, put_all};

use crate::status::{Status, call, destroy};
use crate::stream::{Streams, streams};
use crate::view::{RawView, dtype};

fn packed(stream: &Stream, view: View<'_>) -> Result<Tensor> {
    let spec = Spec::new(view.spec().dtype(), view.spec().shape())?;
    let mut tensor = Tensor::zeros(stream, &spec)?;
    Operation::einsum("...").run_into(stream, &[view], tensor.view_mut())?;
    Ok(tensor)
}

/// Fails, before any work is done, unless so many tensors can be handed over.
pub fn check_room(count: usize, places: *mut *mut Tensor, made: usize) -> Result<()> {
    if count != made {
        return Err(invalid!("there are {made} outputs, not {count}"));
    }
    given("the list of outputs", (count == 0 || !places.is_null()).then_some(()))
}

/// # Safety
/// `places` has room for them.
pub unsafe fn give_all(places: *mut *mut Tensor, tensors: Vec<Tensor>) -> Result<()> {
    let boxed = Vec::from_iter(tensors.into_iter().map(|tensor| Box::into_raw(tensor.into())));
    // SAFETY: the caller's promise is passed on.
    unsafe { put_all("the list of outputs", places, &boxed) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_tensor_create(
    stream: Option<&Streams>,
    number: i32,
    rank: usize,
    shape: *const usize,
    tensor: Out<'_, Box<Tensor>>,
) -> Status {
    call(|| {
        // SAFETY: the caller gives an extent for each axis.
        let spec = Spec::new(dtype(number)?, unsafe { array("the shape", shape, rank) }?)?;
        give("the place for the tensor", tensor, Tensor::zeros(&streams(stream)?.own, &spec)?)
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_tensor_copy(
    stream: Option<&Streams>,
    from: Option<&RawView>,
    tensor: Out<'_, Box<Tensor>>,
) -> Status {
    call(|| {
        let (streams, from) = (streams(stream)?, given("the view", from)?);
        let home = from.home(streams);
        // SAFETY: the caller gives the elements that it describes.
        let copy = packed(home, unsafe { from.read(home) }?)?;
        let is_there = home.device().kind() == streams.own.device().kind();
        give(
            "the place for the tensor",
            tensor,
            if is_there { copy } else { copy.copy_to(&streams.own)? },
        )
    })
}

#[unsafe(no_mangle)]
extern "C" fn wootz_tensor_view(tensor: Option<&Tensor>, view: Out<'_, RawView>) -> Status {
    call(|| {
        let tensor = given("the tensor", tensor)?;
        let is_on_host = tensor.stream().device().kind() == DeviceKind::Cpu;
        put(
            "the place for the view",
            view,
            RawView::new(tensor.spec(), tensor.view().as_ptr().cast_mut(), is_on_host),
        )
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn wootz_tensor_read(
    tensor: Option<&Tensor>,
    to: *mut u8,
    bytes: usize,
) -> Status {
    call(|| {
        let tensor = given("the tensor", tensor)?;
        let (spec, stream) = (tensor.spec(), tensor.stream());
        let size = spec.layout().len() * spec.dtype().size();
        if bytes != size {
            return Err(invalid!("{spec} has {size} bytes, not {bytes}"));
        }
        let elements = match *spec.layout() == Layout::row_major(spec.shape())? {
            true => tensor.to_bytes(),
            false => packed(stream, tensor.view())?.to_bytes(),
        };
        // SAFETY: the caller gives room for so many bytes.
        unsafe { put_all("the place for the elements", to, &elements?) }
    })
}

#[unsafe(no_mangle)]
extern "C" fn wootz_tensor_destroy(tensor: Option<Box<Tensor>>) {
    destroy(tensor);
}
