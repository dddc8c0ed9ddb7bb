//! An array problem's operands, as its recipe's launches take them.

use wootz_core::array::{ArrayProblem, Role};

use super::place::{Array, Base};
pub(super) use crate::steps::SCRATCH_ALIGNMENT;

pub(super) type Recipe<'a> = crate::steps::Recipe<'a, ArrayProblem>;

impl Recipe<'_> {
    pub(super) fn find_input(&self, role: Role) -> Option<Array> {
        let input = self.problem.find_input(role)?;
        Some(Array::new(Base::Input(input.index), input, self.problem.rows()))
    }

    pub(super) fn find_output(&self, role: Role) -> Option<Array> {
        let output = self.problem.find_output(role)?;
        Some(Array::new(Base::Output(output.index), output, self.problem.rows()))
    }

    pub(super) fn input(&self, role: Role) -> Array {
        self.find_input(role).expect("required inputs were checked for")
    }

    pub(super) fn output(&self, role: Role) -> Array {
        self.find_output(role).expect("required outputs were checked for")
    }

    /// The begins and the ends of the segments, if there are any.
    pub(super) fn segments(&self) -> Option<[Array; 2]> {
        Some([self.find_input(Role::Begins)?, self.find_input(Role::Ends)?])
    }
}
