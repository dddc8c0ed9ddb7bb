//! The entry points that execute a plan, on the device that holds the operands.

use std::ffi::c_void;

use wootz::{Layout, RunOptions, Scalar, Spec, Stream, Tensor, View, ViewMut};
use wootz_core::invalid;
use wootz_ffi::Scratch;

use crate::handle::Handle;
use crate::logger::{Level, log};
use crate::numbers;
use crate::plan::Plan;
use crate::problem::Kind;
use crate::status::{Result, Status, call_on, object};

/// An input, and the scalar that it is multiplied by. The factors of a product share theirs.
struct Operand {
    name: &'static str,
    elements: *const c_void,
    scalar: (&'static str, *const c_void),
}

impl Operand {
    fn new(
        name: &'static str,
        elements: *const c_void,
        scalar_name: &'static str,
        scalar: *const c_void,
    ) -> Self {
        Self { name, elements, scalar: (scalar_name, scalar) }
    }
}

struct Run<'a> {
    kind: Kind,
    inputs: &'a [Operand],
    output: (&'static str, *mut c_void),
    scratch: Scratch,
    stream: *mut c_void,
}

impl Run<'_> {
    /// # Safety
    /// Each pointer is null or is as the plan describes it, and the stream is one of their device.
    unsafe fn call(
        self,
        function: &'static str,
        handle: Option<&Handle>,
        plan: Option<&Plan>,
    ) -> Status {
        // SAFETY: the caller's promise is passed on.
        call_on(function, handle, |_| unsafe { self.execute(function, object("the plan", plan)?) })
    }

    /// # Safety
    /// As for [`Self::call`].
    unsafe fn execute(self, function: &str, plan: &Plan) -> Result {
        let (problem, (output_name, output)) = (&plan.problem, self.output);
        if problem.kind != self.kind {
            return Err(
                invalid!("the plan is of a {:?}, not a {:?}", problem.kind, self.kind).into()
            );
        }
        // A contraction with no addend leaves its last arguments unused.
        let operands = &self.inputs[..problem.inputs.len()];
        let pointers = operands.iter().map(|operand| (operand.name, operand.elements));
        let pointers = Vec::from_iter(pointers.chain([(output_name, output.cast_const())]));
        let device = wootz_ffi::device_holding(&pointers)?;
        wootz_ffi::not_null(output_name, output)?;
        // SAFETY: the caller vouches for the stream, the scalars, the elements and the workspace.
        unsafe {
            let stream = wootz_ffi::stream_on(&device, self.stream);
            let read =
                |one: &Operand| numbers::scalar(one.scalar.0, one.scalar.1, problem.scalar_type);
            let scalars: Vec<_> = operands.iter().map(read).collect::<Result<_>>()?;
            let (mut stand_ins, mut inputs) = (Vec::new(), Vec::new());
            for (at, (operand, spec)) in operands.iter().zip(&problem.inputs).enumerate() {
                let (elements, spec) = match operand.elements {
                    elements if !elements.is_null() => (elements.cast(), spec.clone()),
                    _ if scalars[at] != Scalar::ZERO => {
                        let (name, scalar) = (operand.name, operand.scalar.0);
                        return Err(invalid!("{name} is null, but {scalar} is not 0").into());
                    }
                    _ if problem.has_addend && at + 1 == operands.len() => {
                        (output.cast_const().cast(), problem.output.clone())
                    }
                    _ => stand_in(&stream, spec, &mut stand_ins)?,
                };
                inputs.push(View::from_raw(&stream, elements, spec)?);
            }
            let output = ViewMut::from_raw(&stream, output.cast(), problem.output.clone())?;
            let chosen = plan.suiting(&device, &inputs, output.spec())?;
            log(Level::Performance, function, || chosen.to_string());

            let mut workspace = self.scratch.lend(&device, chosen.workspace_size());
            if workspace.is_none() && chosen.workspace_size() > 0 {
                let bytes = Scratch::size_for(chosen.workspace_size());
                log(Level::Hint, function, || {
                    format!("a workspace of {bytes} bytes on {device} would spare an allocation")
                });
            }
            let options = RunOptions::new().alpha(scalars[0]);
            let options = match (self.kind, &scalars[..]) {
                (Kind::ElementwiseTrinary, &[_, beta, gamma]) => options.beta(beta).gamma(gamma),
                (_, &[.., last]) if problem.has_addend || self.kind == Kind::ElementwiseBinary => {
                    options.beta(last)
                }
                _ => options,
            };
            let options = workspace.iter_mut().fold(options, RunOptions::workspace);
            Ok(chosen.run_with(&stream, &inputs, output, options)?)
        }
    }
}

/// One zero in the shape of an input that is null.
fn stand_in(stream: &Stream, spec: &Spec, kept: &mut Vec<Tensor>) -> Result<(*const u8, Spec)> {
    kept.push(Tensor::zeros(stream, &Spec::new(spec.dtype(), &[])?)?);
    let layout = Layout::new(spec.shape(), &vec![0; spec.shape().len()])?;
    Ok((kept[kept.len() - 1].view().as_ptr(), Spec::strided(spec.dtype(), layout)))
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorContract(
    handle: Option<&Handle>,
    plan: Option<&Plan>,
    alpha: *const c_void,
    a: *const c_void,
    b: *const c_void,
    beta: *const c_void,
    c: *const c_void,
    d: *mut c_void,
    workspace: *mut c_void,
    workspace_bytes: u64,
    stream: *mut c_void,
) -> Status {
    let inputs = [
        Operand::new("A", a, "alpha", alpha),
        Operand::new("B", b, "alpha", alpha),
        Operand::new("C", c, "beta", beta),
    ];
    let run = Run {
        kind: Kind::Contraction,
        inputs: &inputs,
        output: ("D", d),
        scratch: Scratch { start: workspace, bytes: workspace_bytes as usize },
        stream,
    };
    // SAFETY: the caller gives the operands that the plan describes.
    unsafe { run.call("hiptensorContract", handle, plan) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorContractTrinary(
    handle: Option<&Handle>,
    plan: Option<&Plan>,
    alpha: *const c_void,
    a: *const c_void,
    b: *const c_void,
    c: *const c_void,
    beta: *const c_void,
    d: *const c_void,
    e: *mut c_void,
    workspace: *mut c_void,
    workspace_bytes: u64,
    stream: *mut c_void,
) -> Status {
    let inputs = [
        Operand::new("A", a, "alpha", alpha),
        Operand::new("B", b, "alpha", alpha),
        Operand::new("C", c, "alpha", alpha),
        Operand::new("D", d, "beta", beta),
    ];
    let run = Run {
        kind: Kind::TrinaryContraction,
        inputs: &inputs,
        output: ("E", e),
        scratch: Scratch { start: workspace, bytes: workspace_bytes as usize },
        stream,
    };
    // SAFETY: the caller gives the operands that the plan describes.
    unsafe { run.call("hiptensorContractTrinary", handle, plan) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorReduce(
    handle: Option<&Handle>,
    plan: Option<&Plan>,
    alpha: *const c_void,
    a: *const c_void,
    beta: *const c_void,
    c: *const c_void,
    d: *mut c_void,
    workspace: *mut c_void,
    workspace_bytes: u64,
    stream: *mut c_void,
) -> Status {
    let inputs = [Operand::new("A", a, "alpha", alpha), Operand::new("C", c, "beta", beta)];
    let run = Run {
        kind: Kind::Reduction,
        inputs: &inputs,
        output: ("D", d),
        scratch: Scratch { start: workspace, bytes: workspace_bytes as usize },
        stream,
    };
    // SAFETY: the caller gives the operands that the plan describes.
    unsafe { run.call("hiptensorReduce", handle, plan) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorPermute(
    handle: Option<&Handle>,
    plan: Option<&Plan>,
    alpha: *const c_void,
    a: *const c_void,
    b: *mut c_void,
    stream: *mut c_void,
) -> Status {
    let inputs = [Operand::new("A", a, "alpha", alpha)];
    let run = Run {
        kind: Kind::Permutation,
        inputs: &inputs,
        output: ("B", b),
        scratch: Scratch::NONE,
        stream,
    };
    // SAFETY: the caller gives the operands that the plan describes.
    unsafe { run.call("hiptensorPermute", handle, plan) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorElementwiseBinaryExecute(
    handle: Option<&Handle>,
    plan: Option<&Plan>,
    alpha: *const c_void,
    a: *const c_void,
    gamma: *const c_void,
    c: *const c_void,
    d: *mut c_void,
    stream: *mut c_void,
) -> Status {
    let inputs = [Operand::new("A", a, "alpha", alpha), Operand::new("C", c, "gamma", gamma)];
    let run = Run {
        kind: Kind::ElementwiseBinary,
        inputs: &inputs,
        output: ("D", d),
        scratch: Scratch::NONE,
        stream,
    };
    // SAFETY: the caller gives the operands that the plan describes.
    unsafe { run.call("hiptensorElementwiseBinaryExecute", handle, plan) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn hiptensorElementwiseTrinaryExecute(
    handle: Option<&Handle>,
    plan: Option<&Plan>,
    alpha: *const c_void,
    a: *const c_void,
    beta: *const c_void,
    b: *const c_void,
    gamma: *const c_void,
    c: *const c_void,
    d: *mut c_void,
    stream: *mut c_void,
) -> Status {
    let inputs = [
        Operand::new("A", a, "alpha", alpha),
        Operand::new("B", b, "beta", beta),
        Operand::new("C", c, "gamma", gamma),
    ];
    let run = Run {
        kind: Kind::ElementwiseTrinary,
        inputs: &inputs,
        output: ("D", d),
        scratch: Scratch::NONE,
        stream,
    };
    // SAFETY: the caller gives the operands that the plan describes.
    unsafe { run.call("hiptensorElementwiseTrinaryExecute", handle, plan) }
}
