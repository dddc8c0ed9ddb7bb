//! The shapes of tile that a plan has, and how a product is cut into them.

use wootz_core::{Arithmetic, DType};

use super::geometry::Geometry;
use super::kernel::{Cursor, Form, Kernel, Product, tiles};
use crate::Isa;
use crate::hardware::LINE;
use crate::matrix::kernel::{
    Fused, MAX_COLUMNS, MAX_VECTORS, Product as Instruction, real_columns, table,
};
use crate::simd::{Real, Simd, Vector, with_simd};

/// The most lanes of any panel.
pub(super) const WIDEST: usize = 512;

pub(super) struct Tiles {
    kernels: [[Option<Kernel>; MAX_COLUMNS]; MAX_VECTORS],
    pub form: Form,
    /// The type of a lane, or `I32` for one that holds four bytes.
    pub dtype: DType,
    /// The numbers in a register.
    pub register: usize,
    /// The most vectors of a tile.
    vectors: usize,
    /// The most lanes of a panel.
    pub width: usize,
}

/// A start and a number of bytes, to prefetch during a product.
pub(super) type Ahead = (*const u8, usize);

const FORMS: [Form; 3] = [Form::Broadcast, Form::Lanewise, Form::Dots];

/// The most vectors of a tile.
const fn most_vectors<S: Simd>(form: Form) -> usize {
    match (form, S::ISA) {
        (Form::Broadcast | Form::Dots, Isa::Avx512 | Isa::Neon) => 4,
        (Form::Dots, Isa::Avx2) => 3,
        _ => 2,
    }
}

impl Tiles {
    pub fn for_reals(isa: Isa, arithmetic: Arithmetic, form: Form) -> Self {
        fn of<S: Simd, T: Real>(form: Form) -> Tiles {
            match form {
                Form::Broadcast => {
                    Tiles::of::<S, T, Fused, { Form::Broadcast as u8 }, MAX_COLUMNS>()
                }
                Form::Lanewise => Tiles::of::<S, T, Fused, { Form::Lanewise as u8 }, MAX_COLUMNS>(),
                Form::Dots => Tiles::of::<S, T, Fused, { Form::Dots as u8 }, MAX_COLUMNS>(),
            }
        }
        with_simd!(isa, S => match arithmetic {
            Arithmetic::F64 => of::<S, f64>(form),
            _ => of::<S, f32>(form),
        })
    }

    /// With up to `MOST` columns.
    pub fn of<S: Simd, T: Real, P: Instruction<T::Vector<S>>, const FORM: u8, const MOST: usize>()
    -> Self {
        const fn exists<S: Simd>(form: u8, vectors: usize, columns: usize) -> bool {
            vectors <= most_vectors::<S>(FORMS[form as usize])
                && columns <= real_columns(S::ISA, vectors)
        }
        let form = FORMS[FORM as usize];
        let (register, vectors) = (T::Vector::<S>::LANES, most_vectors::<S>(form));
        Self {
            kernels: table!(|V, N| N <= MOST && exists::<S>(FORM, V, N) => tiles::<S, T, P, V, N, FORM>),
            form,
            dtype: T::DTYPE,
            register,
            vectors,
            width: match form {
                Form::Broadcast => vectors * register,
                Form::Lanewise => WIDEST,
                Form::Dots => vectors,
            },
        }
    }

    /// Roughly how long one thread takes.
    pub fn nanoseconds(&self, geometry: &Geometry) -> f64 {
        let lanes = if self.form == Form::Dots { 1 } else { self.register };
        let waste = geometry.lanes.next_multiple_of(lanes) as f64 / geometry.lanes as f64;
        let pace = match (self.form, self.dtype) {
            (Form::Lanewise, _) => 3.0,
            (_, DType::I32) => 20.0,
            _ => 5.0,
        };
        geometry.multiply_adds() * waste / self.register as f64 / pace
    }

    /// # Safety
    /// The product's pointers and tables are valid, and it has 1 to [`Self::width`] lanes.
    pub unsafe fn multiply(&self, product: &Product, (at, bytes): Ahead) {
        let &Product { lanes, columns, runs, .. } = product;
        let vector = if self.form == Form::Dots { 1 } else { self.register };
        let whole = lanes - lanes % (self.vectors * vector);
        for lanes in [0..whole, whole..lanes].into_iter().filter(|lanes| !lanes.is_empty()) {
            let kernels = &self.kernels[lanes.len().div_ceil(vector).min(self.vectors) - 1];
            let count = columns.div_ceil(kernels.iter().flatten().count()).max(1);
            let (narrow, wider) = (columns / count, columns % count);
            let step = match bytes {
                0 => 0,
                _ => bytes.div_ceil((count * runs.count * runs.length).max(1)).min(LINE),
            };
            let (mut cursor, border) = (Cursor { at, step }, wider * (narrow + 1));
            for (columns, width) in [(0..border, narrow + 1), (border..columns, narrow)] {
                if !columns.is_empty() {
                    let kernel = kernels[width - 1].expect("no tile is wider than the widest");
                    // SAFETY: the tiles share out the lanes and the columns.
                    unsafe { kernel(product, lanes.clone(), columns, &mut cursor) };
                }
            }
        }
    }
}
