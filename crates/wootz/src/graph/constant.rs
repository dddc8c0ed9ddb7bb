//! A tensor that is known before any run, and the forms in which devices hold it.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use wootz_core::Executable;
use xxhash_rust::xxh3::xxh3_128_with_seed;

use crate::steps::Slot;
use crate::{DType, Device, Error, Layout, Operation, Result, Scalar, Spec, Stream, Tensor, View};

/// Up to this size a constant is known by its contents, and is never released.
const SMALL_BYTES: usize = 1024;

pub(crate) struct Constant {
    pub name: String,
    /// Row-major.
    pub spec: Spec,
    /// Equal only for equal constants.
    pub recipe: u128,
    /// Whether only plans will want it, so that a device's form may take the original's place.
    may_be_released: bool,
    state: Mutex<State>,
}

struct State {
    original: Original,
    forms: Vec<(String, Weak<Tensor>)>,
}

type Reader = dyn Fn(&Spec) -> Result<Tensor> + Send;

#[allow(clippy::large_enum_variant, reason = "most are the large one")]
enum Original {
    Held(Arc<Tensor>),
    /// It is read whenever it is wanted, unless the last reading is still alive.
    #[cfg_attr(not(feature = "onnx"), expect(dead_code))]
    Deferred {
        read: Box<Reader>,
        remnant: Weak<Tensor>,
    },
    /// It can be had again from this form, and may still be alive in a plan.
    Released {
        form: Form,
        tensor: Arc<Tensor>,
        remnant: Weak<Tensor>,
    },
}

/// How a device holds a view of a constant.
#[derive(Clone)]
pub(super) struct Form {
    /// Bytes from the constant's first element to the view's.
    pub offset: isize,
    pub view: Layout,
    pub storage: Storage,
}

#[derive(Clone)]
pub(super) enum Storage {
    Dense(Layout),
    /// As this plan for the host packs weights.
    Packed(Arc<dyn Executable>),
}

fn host() -> Result<&'static Stream> {
    Device::shared_cpu().map(Device::stream)
}

fn new_recipe() -> u128 {
    static CONSTANTS: AtomicU64 = AtomicU64::new(0);
    CONSTANTS.fetch_add(1, Relaxed).into()
}

impl Constant {
    /// `tensor` is row-major, on the host. Without a `recipe` it gets one of its own.
    pub fn new(name: &str, tensor: Tensor, recipe: Option<u128>, is_private: bool) -> Arc<Self> {
        let (bytes, dtype) = (tensor.host_bytes(), tensor.dtype());
        let is_small = bytes.len() <= SMALL_BYTES;
        let recipe = recipe.unwrap_or_else(|| match is_small {
            true => {
                let shape = bytemuck::cast_slice(tensor.shape());
                xxh3_128_with_seed(bytes, xxh3_128_with_seed(shape, dtype as u64) as u64)
            }
            false => new_recipe(),
        });
        Arc::new(Self {
            name: name.into(),
            spec: Spec::strided(dtype, tensor.spec().layout().clone()),
            recipe,
            may_be_released: is_private && !is_small,
            state: Mutex::new(State { original: Original::Held(tensor.into()), forms: Vec::new() }),
        })
    }

    /// A large one that only plans will want. `spec` is row-major.
    #[cfg(feature = "onnx")]
    pub fn deferred(
        name: &str,
        spec: Spec,
        read: impl Fn(&Spec) -> Result<Tensor> + Send + 'static,
    ) -> Arc<Self> {
        let original = Original::Deferred { read: Box::new(read), remnant: Weak::new() };
        let state = Mutex::new(State { original, forms: Vec::new() });
        Arc::new(Self {
            name: name.into(),
            spec,
            recipe: new_recipe(),
            may_be_released: true,
            state,
        })
    }

    pub fn from_bytes(name: &str, bytes: &[u8], spec: &Spec) -> Result<Arc<Self>> {
        Ok(Self::new(name, Tensor::from_bytes(host()?, bytes, spec)?, None, false))
    }

    pub fn copied(name: &str, data: &View<'_>) -> Result<Arc<Self>> {
        let stream = data.home.unwrap_or(host()?);
        let copy = relaid(stream, data, Layout::row_major(data.spec.shape())?)?;
        let copy = if stream.device.is_host() { copy } else { copy.copy_to(host()?)? };
        Ok(Self::new(name, copy, None, false))
    }

    pub fn scalar(number: Scalar, dtype: DType) -> Result<Arc<Self>> {
        if !number.fits(dtype) {
            return Err(Error::Type(format!("{dtype} cannot hold the number {number}")));
        }
        let bytes = number.to_bits(dtype).to_le_bytes();
        Self::from_bytes("scalar", &bytes[..dtype.size()], &Spec::new(dtype, &[])?)
    }

    /// 0, 1, 2 and so on, as `i64`.
    pub fn positions(count: usize) -> Result<Arc<Self>> {
        let one = [1_i64];
        let ones = View::strided(&one, Layout::new(&[count], &[0])?)?;
        let [sums] = crate::array::Operation::scan(crate::ReduceOp::Sum)
            .exclusive()
            .run(host()?, &[ones])?;
        Ok(Self::new("positions", sums, Some(!(count as u128)), true))
    }

    /// The elements, on the host.
    pub fn original(&self) -> Result<Arc<Tensor>> {
        self.restored(&mut self.state())
    }

    /// The element so many bytes from the first, if an `f64` holds it exactly.
    pub fn number(&self, offset: usize) -> Option<f64> {
        let (original, dtype) = (self.original().ok()?, self.spec.dtype());
        let mut bytes = [0; 16];
        bytes[..dtype.size()]
            .copy_from_slice(original.host_bytes().get(offset..offset + dtype.size())?);
        let (bits, unused) = (u128::from_le_bytes(bytes), 128 - 8 * dtype.size());
        let whole = match dtype {
            DType::F16 => return Some(crate::f16::from_bits(bits as u16).into()),
            DType::Bf16 => return Some(crate::bf16::from_bits(bits as u16).into()),
            DType::F32 => return Some(f32::from_bits(bits as u32).into()),
            DType::F64 => return Some(f64::from_bits(bits as u64)),
            DType::Bool => (bits != 0).into(),
            _ if dtype.is_complex() => return None,
            _ if dtype.is_signed_integer() => (bits << unused) as i128 >> unused,
            _ => bits as i128,
        };
        (whole.abs() <= 1 << f64::MANTISSA_DIGITS).then_some(whole as f64)
    }

    /// The form on the device of `stream`, which is the same for every call. It is made once.
    pub(super) fn held_as(&self, stream: &Stream, form: Form) -> Result<Arc<Tensor>> {
        let (mut state, Form { offset, view, storage }) = (self.state(), &form);
        let own = self.spec.layout();
        let name = match storage {
            Storage::Dense(layout) if stream.device.is_host() && [view, layout] == [own; 2] => {
                let original = self.restored(&mut state)?;
                if let Original::Deferred { .. } = state.original {
                    state.original = Original::Held(original.clone());
                }
                return Ok(original);
            }
            Storage::Dense(layout) => Some(layout.to_string()),
            Storage::Packed(executable) => executable.packing_name(),
        };
        let key = name.map(|name| format!("{:p} {offset} {view} {name}", stream.device));
        state.forms.retain(|(_, tensor)| tensor.strong_count() > 0);
        let known = state.forms.iter().find(|(other, _)| Some(other) == key.as_ref());
        if let Some(tensor) = known.and_then(|(_, tensor)| tensor.upgrade()) {
            return Ok(tensor);
        }
        let original = self.restored(&mut state)?;
        let tensor = Arc::new(form.make(stream, &original)?);
        let Some(key) = key else { return Ok(tensor) };
        state.forms.push((key, Arc::downgrade(&tensor)));
        let slot = Slot {
            layout: view.clone(),
            ..Slot::new(crate::steps::Base::Workspace, &self.spec, &stream.device.info)
        };
        let is_whole = view.len() == own.len() && slot.dense_order().is_some();
        if self.may_be_released && is_whole && !matches!(state.original, Original::Released { .. })
        {
            let remnant = Arc::downgrade(&original);
            state.original = Original::Released { form, tensor: tensor.clone(), remnant };
        }
        Ok(tensor)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn restored(&self, state: &mut State) -> Result<Arc<Tensor>> {
        let revive = |remnant: &mut Weak<Tensor>, make: &dyn Fn() -> Result<Tensor>| {
            let original = remnant.upgrade().map_or_else(|| make().map(Arc::new), Ok)?;
            *remnant = Arc::downgrade(&original);
            Ok(original)
        };
        match &mut state.original {
            Original::Held(tensor) => Ok(tensor.clone()),
            Original::Deferred { read, remnant } => revive(remnant, &|| read(&self.spec)),
            Original::Released { form, tensor, remnant } => {
                revive(remnant, &|| form.undo(tensor, &self.spec))
            }
        }
    }
}

impl Form {
    fn make(&self, stream: &Stream, original: &Tensor) -> Result<Tensor> {
        let lowest = self.offset / original.dtype().size() as isize + self.view.span().start;
        let view = original.view_as(lowest as usize, self.view.clone())?;
        match &self.storage {
            Storage::Dense(layout) => {
                let spec = Spec::strided(original.dtype(), layout.clone());
                if view.spec.is_laid_out_like(&spec) {
                    let bytes = &original.host_bytes()[self.offset as usize..][..spec.span_bytes()];
                    return Tensor::from_bytes(stream, bytes, &spec);
                }
                Tensor::from_bytes(
                    stream,
                    relaid(host()?, &view, layout.clone())?.host_bytes(),
                    &spec,
                )
            }
            Storage::Packed(executable) => {
                // SAFETY: the tensor goes only to kernels that read what packing has written. The
                // weights are on the host, laid out as planned.
                unsafe {
                    let mut packed = Tensor::uninit(
                        stream,
                        &Spec::new(DType::U8, &[executable.packed_size()])?,
                    )?;
                    executable.pack(&stream.raw, view.pointer, packed.view_mut().as_mut_ptr())?;
                    Ok(packed)
                }
            }
        }
    }

    /// The view has every element of the constant once.
    fn undo(&self, tensor: &Tensor, spec: &Spec) -> Result<Tensor> {
        let mut original = Tensor::zeros(host()?, spec)?;
        let mut view = original.view_mut_as(0, self.view.clone())?;
        match &self.storage {
            Storage::Dense(_) => {
                Operation::einsum("...").run_into(
                    host()?,
                    &[tensor.copy_to(host()?)?.view()],
                    view,
                )?;
            }
            // SAFETY: this plan packed the tensor, from such a view.
            Storage::Packed(executable) => unsafe {
                executable.unpack(&host()?.raw, tensor.view().pointer, view.as_mut_ptr())?;
            },
        }
        Ok(original)
    }
}

/// A copy on the same device, in a dense layout.
pub(crate) fn relaid(stream: &Stream, view: &View<'_>, layout: Layout) -> Result<Tensor> {
    // SAFETY: the copy writes every element, or the tensor is dropped.
    let mut copy =
        unsafe { Tensor::for_output(stream, &Spec::strided(view.spec.dtype(), layout)) }?;
    Operation::einsum("...").run_into(stream, std::slice::from_ref(view), copy.view_mut())?;
    Ok(copy)
}
