//! Conversions from and to the arrays of the `ndarray` crate.

use ndarray::{ArrayD, ArrayView, ArrayViewMut, Dimension, IxDyn, ShapeBuilder};
use wootz_core::invalid;

use crate::view::check_type;
use crate::{Element, Error, Layout, Result, Spec, Tensor, View, ViewMut};

impl<'a, T: Element, D: Dimension> TryFrom<ArrayView<'a, T, D>> for View<'a> {
    type Error = Error;

    fn try_from(array: ArrayView<'a, T, D>) -> Result<Self> {
        let layout = Layout::new(array.shape(), array.strides())?;
        Self::checked(array.as_ptr().cast(), Spec::strided(T::DTYPE, layout))
    }
}

impl<'a, T: Element, D: Dimension> TryFrom<ArrayViewMut<'a, T, D>> for ViewMut<'a> {
    type Error = Error;

    fn try_from(mut array: ArrayViewMut<'a, T, D>) -> Result<Self> {
        let layout = Layout::new(array.shape(), array.strides())?;
        View::checked(array.as_mut_ptr().cast(), Spec::strided(T::DTYPE, layout)).map(Self::over)
    }
}

impl Tensor {
    /// A copy on the host, with the same strides. Waits for the tensor's stream.
    ///
    /// ```
    /// let a = ndarray::array![[1.0, 2.0], [3.0, 4.0]];
    /// let gram = wootz::einsum("ij,jk", &[a.t().try_into()?, a.view().try_into()?])?;
    /// assert_eq!(gram.to_ndarray::<f64>()?, a.t().dot(&a).into_dyn());
    /// # Ok::<(), wootz::Error>(())
    /// ```
    pub fn to_ndarray<T: Element>(&self) -> Result<ArrayD<T>> {
        check_type::<T>(self.dtype())?;
        let layout = self.spec().layout();
        // ndarray takes a negative stride as its two's complement, and wants none in an empty array.
        let stride = |&stride: &isize| if layout.is_empty() { 0 } else { stride.cast_unsigned() };
        let strides: Vec<_> = layout.strides().iter().map(stride).collect();
        ArrayD::from_shape_vec(IxDyn(self.shape()).strides(IxDyn(&strides)), self.download()?)
            .map_err(|error| invalid!("ndarray cannot own {}: {error}", self.spec()))
    }
}
