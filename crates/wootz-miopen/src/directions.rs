//! The entry points of the three directions, which differ only in their names and in the order of
//! their operands.

use std::ffi::c_void;

use wootz_ffi::{Out, Scratch, put};

use crate::handle::Handle;
use crate::problem::{Direction, Performance, Problem, Solution, scalars};
use crate::status::{Status, call};
use crate::tensor::Descriptor;
use crate::window::Window;

type Described<'a> = Option<&'a Descriptor>;

/// An order takes a call's two inputs and its output, and gives `x`, `w` and `y`. The queries and the
/// Immediate call have `$query`'s, and the Find and the plain call have `$plain`'s.
macro_rules! entry_points {
    ($module:ident, $direction:ident, $query:expr, $plain:expr) => {
        mod $module {
            use super::*;

            const DIRECTION: Direction = Direction::$direction;

            fn query<T: Copy>(operands: [T; 3]) -> [T; 3] {
                $query.map(|at: usize| operands[at])
            }

            fn plain<T: Copy>(operands: [T; 3]) -> [T; 3] {
                $plain.map(|at: usize| operands[at])
            }

            #[unsafe(export_name = concat!("miopenConvolution", stringify!($direction), "GetWorkSpaceSize"))]
            extern "C" fn workspace_size(
                handle: Option<&Handle>, a: Described<'_>, b: Described<'_>, window: Option<&Window>, c: Described<'_>,
                bytes: Out<'_, usize>,
            ) -> Status {
                call(|| {
                    let problem = Problem::new(DIRECTION, handle, window, query([a, b, c]))?;
                    put("the place for the size", bytes, problem.workspace_bytes()?)
                })
            }

            #[unsafe(export_name = concat!("miopenConvolution", stringify!($direction), "GetSolutionCount"))]
            extern "C" fn solution_count(
                handle: Option<&Handle>, a: Described<'_>, b: Described<'_>, window: Option<&Window>, c: Described<'_>,
                count: Out<'_, usize>,
            ) -> Status {
                call(|| {
                    Problem::new(DIRECTION, handle, window, query([a, b, c]))?.workspace_bytes()?;
                    put("the place for the count", count, 1)
                })
            }

            #[unsafe(export_name = concat!("miopenConvolution", stringify!($direction), "GetSolution"))]
            extern "C" fn solutions(
                handle: Option<&Handle>, a: Described<'_>, b: Described<'_>, window: Option<&Window>, c: Described<'_>,
                most: usize, count: Out<'_, usize>, first: Out<'_, Solution>,
            ) -> Status {
                call(|| Problem::new(DIRECTION, handle, window, query([a, b, c]))?.list_solutions(most, count, first))
            }

            #[unsafe(export_name = concat!("miopenConvolution", stringify!($direction), "GetSolutionWorkspaceSize"))]
            extern "C" fn solution_workspace_size(
                handle: Option<&Handle>, a: Described<'_>, b: Described<'_>, window: Option<&Window>, c: Described<'_>,
                id: u64, bytes: Out<'_, usize>,
            ) -> Status {
                call(|| {
                    let problem = Problem::new(DIRECTION, handle, window, query([a, b, c]))?;
                    put("the place for the size", bytes, problem.with_solution(id)?.workspace_bytes()?)
                })
            }

            #[unsafe(export_name = concat!("miopenConvolution", stringify!($direction), "CompileSolution"))]
            extern "C" fn compile(
                handle: Option<&Handle>, a: Described<'_>, b: Described<'_>, window: Option<&Window>, c: Described<'_>,
                id: u64,
            ) -> Status {
                call(|| {
                    let problem = Problem::new(DIRECTION, handle, window, query([a, b, c]))?;
                    problem.with_solution(id)?.workspace_bytes().map(drop)
                })
            }

            #[unsafe(export_name = concat!("miopenConvolution", stringify!($direction), "Immediate"))]
            unsafe extern "C" fn immediate(
                handle: Option<&Handle>, a: Described<'_>, at_a: *const c_void, b: Described<'_>, at_b: *const c_void,
                window: Option<&Window>, c: Described<'_>, at_c: *mut c_void, start: *mut c_void, bytes: usize, id: u64,
            ) -> Status {
                call(|| {
                    let problem = Problem::new(DIRECTION, handle, window, query([a, b, c]))?.with_solution(id)?;
                    // SAFETY: the caller gives the operands that it describes.
                    unsafe { problem.run(query([at_a, at_b, at_c]), [1.0, 0.0], Scratch { start, bytes }) }
                })
            }

            #[unsafe(export_name = concat!("miopenFindConvolution", stringify!($direction), "Algorithm"))]
            unsafe extern "C" fn find(
                handle: Option<&Handle>, a: Described<'_>, at_a: *const c_void, b: Described<'_>, at_b: *const c_void,
                window: Option<&Window>, c: Described<'_>, at_c: *mut c_void, wanted: i32, count: Out<'_, i32>,
                first: Out<'_, Performance>, start: *mut c_void, bytes: usize, _is_exhaustive: bool,
            ) -> Status {
                call(|| {
                    let problem = Problem::new(DIRECTION, handle, window, plain([a, b, c]))?;
                    // SAFETY: the caller gives the operands that it describes.
                    unsafe { problem.find(plain([at_a, at_b, at_c]), Scratch { start, bytes }, wanted, count, first) }
                })
            }

            #[unsafe(export_name = concat!("miopenConvolution", stringify!($direction)))]
            unsafe extern "C" fn run(
                handle: Option<&Handle>, alpha: Option<&f32>, a: Described<'_>, at_a: *const c_void, b: Described<'_>,
                at_b: *const c_void, window: Option<&Window>, _algorithm: i32, beta: Option<&f32>, c: Described<'_>,
                at_c: *mut c_void, start: *mut c_void, bytes: usize,
            ) -> Status {
                call(|| {
                    let problem = Problem::new(DIRECTION, handle, window, plain([a, b, c]))?;
                    // SAFETY: the caller gives the operands that it describes.
                    unsafe { problem.run(plain([at_a, at_b, at_c]), scalars(alpha, beta)?, Scratch { start, bytes }) }
                })
            }
        }
    };
}

entry_points!(forward, Forward, [1, 0, 2], [0, 1, 2]);
entry_points!(data, BackwardData, [2, 1, 0], [2, 1, 0]);
entry_points!(weights, BackwardWeights, [1, 2, 0], [1, 2, 0]);
