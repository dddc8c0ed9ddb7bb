//! From a box of sums to the output, while the box is in the cache.

use std::array::from_fn;
use std::ops::Range;
use std::ptr::null;

use wootz_core::nn::{NnProblem, Operand};
use wootz_core::tensor::{MAX_INPUTS, Types};
use wootz_core::{Arguments, BinaryOp, DType, Expr, Precision, Scalar, UnaryOp};

use super::geometry::{AXES, Region, View};
use super::kernel::{Finish, rectified};
use super::mover::{Leg, Mover, planes};
use crate::Isa;
use crate::simd::{Real, Simd, Vector, inlined, vectorised, with_simd};
use crate::strip::{Bound, Program};

/// The elements of a strip, and its bytes at most.
const STRIP: usize = 1024;
const STRIP_BYTES: usize = 8 * STRIP;

/// The sums and the output stand in the places of the two factors among the inputs.
const SUMS: usize = 0;
const OUTPUT: usize = 1;

type Side = Leg<MAX_INPUTS>;
type Pointers = [*const u8; MAX_INPUTS];

/// `relu(sums * scale + addend + addend)` or any part of it, which takes one pass.
#[derive(Clone, Copy, Default)]
struct Common {
    scale: Option<usize>,
    addends: [Option<usize>; 2],
    relu: bool,
}

impl Common {
    fn of(expr: &Expr) -> Option<Self> {
        match expr {
            Expr::Accumulator => Some(Self::default()),
            Expr::Unary(UnaryOp::Relu, value) => Some(Self { relu: true, ..Self::of(value)? }),
            Expr::Binary(op, left, right) => {
                let ((value, &Expr::Input(input)) | (&Expr::Input(input), value)) =
                    (&**left, &**right)
                else {
                    return None;
                };
                let mut common = Self::of(value).filter(|common| !common.relu)?;
                match op {
                    BinaryOp::Add => {
                        *common.addends.iter_mut().find(|slot| slot.is_none())? = Some(input)
                    }
                    BinaryOp::Mul if *value == Expr::Accumulator => common.scale = Some(input),
                    _ => return None,
                }
                Some(common)
            }
            _ => None,
        }
    }
}

type Apply = unsafe fn(&Common, &Pointers, &[Side; 2]);

pub(super) struct Epilogue {
    program: Program,
    /// The output's, and those of the inputs that are read.
    views: [Option<View>; MAX_INPUTS],
    /// From the sums to the arithmetic, from the results to the output, and each input as it is.
    movers: Vec<Mover>,
    sums: DType,
    values: DType,
    /// Moves the sums, if they are the results.
    plain: Option<Mover>,
    common: Option<(Common, Apply)>,
}

impl Epilogue {
    pub fn new(
        isa: Isa,
        problem: &NnProblem,
        expr: &Expr,
        sums: DType,
        view: impl Fn(&Operand) -> View,
    ) -> Self {
        let (output, arithmetic, read) =
            (&problem.outputs()[0], problem.arithmetic(), expr.inputs());
        let inputs = Vec::from_iter(problem.inputs().iter().map(|input| input.dtype));
        let types = Types { inputs, output: output.dtype, arithmetic, precision: Precision::Full };
        let values = arithmetic.dtype();
        let mover = |(index, &dtype)| match index {
            SUMS => Mover::new(isa, sums, values),
            OUTPUT => Mover::new(isa, output.dtype, output.dtype),
            _ => Mover::new(isa, dtype, dtype),
        };
        let is_uniform = values.is_float()
            && output.dtype == values
            && read.iter().all(|&input| types.inputs[input] == values);
        let apply = with_simd!(isa, S => match values {
            DType::F32 => apply::<S, f32> as Apply,
            _ => apply::<S, f64>,
        });
        let is_plain = *expr == Expr::Accumulator && sums == output.dtype;
        Self {
            program: Program::new(isa, expr, &types, output.dtype),
            views: from_fn(|index| match index {
                OUTPUT => Some(view(output)),
                _ => read.contains(&index).then(|| view(&problem.inputs()[index])),
            }),
            movers: types.inputs.iter().enumerate().map(mover).collect(),
            sums,
            values,
            plain: is_plain.then(|| Mover::new(isa, sums, sums)),
            common: Common::of(expr).filter(|_| is_uniform).map(|common| (common, apply)),
        }
    }

    /// A multiple of a cache line.
    pub fn scratch_size(&self) -> usize {
        if self.plain.is_some() {
            0
        } else {
            self.program.scratch_size() + self.movers.len() * STRIP_BYTES
        }
    }

    pub fn bind(&self, scalars: &[Scalar]) -> Bound<'_> {
        self.program.bind(scalars)
    }

    /// The output, if so many channels of sums can be gathered there.
    pub fn holder(&self, arguments: &Arguments<'_>, channels: usize) -> Option<View> {
        let in_place = arguments.inputs[2..].contains(&arguments.outputs[0].cast_const());
        self.views[OUTPUT].filter(|output| output.is_native(self.sums, channels) && !in_place)
    }

    /// The whole epilogue, if a kernel that sums into this box of the output can apply it.
    pub fn fused(&self, arguments: &Arguments<'_>, sums: &Sums) -> Option<Finish> {
        let (Common { scale, addends, relu }, _) =
            self.common.filter(|_| self.sums == self.values)?;
        let locate = |input: Option<usize>| {
            let Some(input) = input else { return Some((null(), false)) };
            let view = self.views[input]?;
            let offset = view.offset(sums.group, sums.channels.start, sums.region.corner);
            let is_full = view.axes != [0; AXES];
            (view.channel == self.sums.size() as isize && (!is_full || view.axes == sums.strides))
                .then(|| (arguments.inputs[input].wrapping_offset(offset), is_full))
        };
        let (scale, _) = locate(scale).filter(|&(_, is_full)| !is_full)?;
        Some(Finish {
            scale,
            addends: [locate(addends[0])?, locate(addends[1])?],
            relu,
            ..Finish::NONE
        })
    }

    /// Writes the results of a box.
    ///
    /// # Safety
    /// `bound` is from [`Self::bind`], the arguments are those of a run, and `scratch` has
    /// [`Self::scratch_size`] bytes. The sums are the box of the output or do not overlap it.
    pub unsafe fn finish(
        &self,
        bound: &Bound<'_>,
        arguments: &Arguments<'_>,
        sums: &Sums,
        scratch: *mut u8,
    ) {
        let views: [_; MAX_INPUTS] = from_fn(|index| {
            self.views[index].as_ref().filter(|_| index == OUTPUT || bound.reads(index))
        });
        let mut first: Pointers = [sums.first; MAX_INPUTS];
        let extent =
            |at: usize| if at == AXES { sums.channels.len() } else { sums.region.extents[at] };
        let mut legs: [Side; AXES + 1] =
            from_fn(|at| Leg { extent: extent(at), strides: [0; MAX_INPUTS] });
        let mut place = |index: usize, axes: [isize; AXES], channel: isize| {
            legs.iter_mut()
                .zip(axes.into_iter().chain([channel]))
                .for_each(|(leg, stride)| leg.strides[index] = stride);
        };
        place(SUMS, sums.strides, self.sums.size() as isize);
        for (index, view) in views.iter().enumerate() {
            let Some(view) = view else { continue };
            let tensor =
                if index == OUTPUT { arguments.outputs[0] } else { arguments.inputs[index] };
            first[index] = tensor.wrapping_offset(view.offset(
                sums.group,
                sums.channels.start,
                sums.region.corner,
            ));
            place(index, view.axes, view.channel);
        }
        if self.plain.is_some() && first[SUMS] == first[OUTPUT] {
            return;
        }
        planes(legs, |offsets, sides @ [along, across]| {
            // SAFETY: each plane, and each piece of one, lies in the box.
            unsafe {
                if let Some(mover) = &self.plain {
                    let sides = sides.map(|side| {
                        Leg::new(side.extent, side.strides[SUMS], side.strides[OUTPUT])
                    });
                    return mover.plane(
                        first[SUMS].offset(offsets[SUMS]),
                        first[OUTPUT].offset(offsets[OUTPUT]).cast_mut(),
                        sides,
                    );
                }
                // A transposition needs several lines at once.
                let is_turned = along.strides[SUMS] != self.sums.size() as isize;
                let length =
                    along.extent.min(if is_turned { STRIP / across.extent.min(16) } else { STRIP });
                for line in (0..across.extent).step_by(STRIP / length) {
                    for start in (0..along.extent).step_by(length) {
                        let offset = |at: usize| {
                            offsets[at]
                                + line as isize * across.strides[at]
                                + start as isize * along.strides[at]
                        };
                        let along = Leg { extent: length.min(along.extent - start), ..along };
                        let across =
                            Leg { extent: (STRIP / length).min(across.extent - line), ..across };
                        self.piece(
                            bound,
                            from_fn(|at| first[at].offset(offset(at))),
                            [along, across],
                            scratch,
                        );
                    }
                }
            }
        });
    }

    /// # Safety
    /// As for [`Self::finish`], and the piece has at most [`STRIP`] elements.
    unsafe fn piece(
        &self,
        bound: &Bound<'_>,
        mut pointers: Pointers,
        mut sides: [Side; 2],
        scratch: *mut u8,
    ) {
        let ([along, across], size) = (sides, self.values.size());
        let dense = |size: usize| [size as isize, (along.extent * size) as isize];
        let strides = |index: usize| [along.strides[index], across.strides[index]];
        let is_strip = |index: usize, size: usize| {
            along.strides[index] == size as isize
                && (across.extent == 1 || strides(index) == dense(size))
        };
        let copy = |from: [isize; 2], to: [isize; 2]| {
            [Leg::new(along.extent, from[0], to[0]), Leg::new(across.extent, from[1], to[1])]
        };
        let common = self.common.as_ref().filter(|_| {
            along.strides[OUTPUT] != 0
                && along.strides[OUTPUT..]
                    .iter()
                    .all(|&stride| stride == 0 || stride == size as isize)
        });
        // SAFETY: each operand has a strip of its own, which holds the piece.
        unsafe {
            let strip =
                |index: usize| scratch.add(self.program.scratch_size() + index * STRIP_BYTES);
            let is_ready =
                is_strip(SUMS, size) || common.is_some() && along.strides[SUMS] == size as isize;
            if bound.reads_accumulator() && !(is_ready && self.sums == self.values) {
                self.movers[SUMS].plane(
                    pointers[SUMS],
                    strip(SUMS),
                    copy(strides(SUMS), dense(size)),
                );
                pointers[SUMS] = strip(SUMS);
                [sides[0].strides[SUMS], sides[1].strides[SUMS]] = dense(size);
            }
            if let Some((common, apply)) = common {
                return apply(common, &pointers, &sides);
            }
            let size_of = |index: usize| self.views[index].map_or(0, |view| view.dtype.size());
            for index in (OUTPUT + 1..MAX_INPUTS).filter(|&index| bound.reads(index)) {
                if !is_strip(index, size_of(index)) {
                    self.movers[index].plane(
                        pointers[index],
                        strip(index),
                        copy(strides(index), dense(size_of(index))),
                    );
                    pointers[index] = strip(index);
                }
            }
            let (output, size) = (pointers[OUTPUT].cast_mut(), size_of(OUTPUT));
            let results = if is_strip(OUTPUT, size) { output } else { strip(OUTPUT) };
            bound.evaluate(
                &pointers,
                pointers[SUMS],
                results,
                along.extent * across.extent,
                scratch,
            );
            if results != output {
                self.movers[OUTPUT].plane(results, output, copy(dense(size), strides(OUTPUT)));
            }
        }
    }
}

/// A box of sums, whose channels are contiguous.
pub(super) struct Sums {
    pub first: *mut u8,
    pub strides: [isize; AXES],
    pub group: usize,
    pub channels: Range<usize>,
    pub region: Region,
}

/// # Safety
/// The plane is valid for each operand. Along its first side the sums and the output are
/// contiguous, and the others contiguous or broadcast.
unsafe fn apply<S: Simd, T: Real>(
    common: &Common,
    pointers: &Pointers,
    [along, across]: &[Side; 2],
) {
    let (Common { scale, addends, relu }, lanes, count) =
        (*common, T::Vector::<S>::LANES, along.extent);
    // SAFETY: the mask keeps the last vector inside its line.
    unsafe {
        vectorised!(S, move {
            for line in 0..across.extent as isize {
                let start = |index: usize| {
                    (pointers[index].offset(line * across.strides[index]).cast::<T>(), along.strides[index] == 0)
                };
                let (sums, output) = (start(SUMS), start(OUTPUT).0.cast_mut());
                let [scale, first, second] = [scale.map(start), addends[0].map(start), addends[1].map(start)];
                let step = inlined!(|at: usize, mask| {
                    let load = inlined!(|(from, is_broadcast): (*const T, bool)| match mask {
                        _ if is_broadcast => T::Vector::<S>::splat(*from),
                        Some(mask) => T::Vector::<S>::load_masked(from.add(at), mask),
                        None => T::Vector::<S>::load(from.add(at)),
                    });
                    let mut value = load((sums.0, false));
                    if let Some(scale) = scale {
                        value = value.mul(load(scale));
                    }
                    if let Some(first) = first {
                        value = value.add(load(first));
                    }
                    if let Some(second) = second {
                        value = value.add(load(second));
                    }
                    if relu {
                        value = rectified(value);
                    }
                    match mask {
                        Some(mask) => value.store_masked(output.add(at), mask),
                        None => value.store(output.add(at)),
                    }
                });
                for vector in 0..count / lanes {
                    step(vector * lanes, None);
                }
                if count % lanes != 0 {
                    step(count - count % lanes, Some(T::Vector::<S>::mask(count % lanes)));
                }
            }
        })
    }
}
