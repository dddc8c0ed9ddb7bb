//! The cases that `wootz bench` runs when it is given none: a few of every family.

use wootz::BinaryOp::{Add, Max, Mul};
use wootz::DType::{Bf16, C64, F16, F32, F64, I32, U32};
use wootz::{DType, DeviceKind, Operation, Precision, ReduceOp, UnaryOp};

use super::Case;
use crate::error::Result;

struct Stop {
    name: &'static str,
    operation: fn(&str) -> Operation,
    subscripts: &'static str,
    dtypes: &'static [DType],
    /// On a CPU and on a GPU. Cases that are bound by memory are larger than the caches.
    extents: [&'static str; 2],
}

const EINSUM: fn(&str) -> Operation = |subscripts| Operation::einsum(subscripts);
const LARGE_MATRIX: [&str; 2] = ["i=4096 j=4096", "i=8192 j=6144"];

const TOUR: &[Stop] = &[
    Stop {
        name: "matmul",
        operation: EINSUM,
        subscripts: "ik,kj->ij",
        dtypes: &[F32, F64, Bf16, C64],
        extents: ["i=1024 j=1024 k=1024", "i=4096 j=4096 k=4096"],
    },
    Stop {
        name: "matmul-integer",
        operation: EINSUM,
        subscripts: "ik,kj->ij",
        dtypes: &[I32],
        extents: ["i=320 j=320 k=320", "i=1024 j=1024 k=1024"],
    },
    Stop {
        name: "contract-short-k",
        operation: EINSUM,
        subscripts: "aebd,ce->dcba",
        dtypes: &[F32],
        extents: ["a=64 b=64 c=32 d=96 e=32", "a=128 b=96 c=32 d=128 e=32"],
    },
    Stop {
        name: "contract-batched",
        operation: EINSUM,
        subscripts: "bqhd,bkhd->bhqk",
        dtypes: &[F32],
        extents: ["b=4 h=8 q=256 k=256 d=64", "b=8 h=16 q=512 k=512 d=64"],
    },
    Stop {
        name: "contract-tiny",
        operation: EINSUM,
        subscripts: "bik,bkj->bij",
        dtypes: &[F32],
        extents: ["b=200000 i=5 j=5 k=5", "b=1000000 i=5 j=5 k=5"],
    },
    Stop {
        name: "contract-chain",
        operation: EINSUM,
        subscripts: "ij,jk,kl->il",
        dtypes: &[F32],
        extents: ["i=1024 j=256 k=1024 l=256", "i=4096 j=1024 k=4096 l=1024"],
    },
    Stop {
        name: "matvec",
        operation: EINSUM,
        subscripts: "ij,j->i",
        dtypes: &[F32],
        extents: LARGE_MATRIX,
    },
    Stop {
        name: "transpose",
        operation: EINSUM,
        subscripts: "ij->ji",
        dtypes: &[F32],
        extents: LARGE_MATRIX,
    },
    Stop {
        name: "permute-to-f16",
        operation: |subscripts| Operation::einsum(subscripts).output_dtype(F16),
        subscripts: "nchw->nhwc",
        dtypes: &[F32],
        extents: ["n=32 c=128 h=64 w=64", "n=96 c=128 h=64 w=64"],
    },
    Stop {
        name: "add-transposed",
        operation: |subscripts| Operation::elementwise(&[Add], subscripts),
        subscripts: "ij,ji->ij",
        dtypes: &[F32],
        extents: LARGE_MATRIX,
    },
    Stop {
        name: "scale-and-clamp",
        operation: |subscripts| {
            Operation::elementwise(&[Mul, Max], subscripts).map_input(0, UnaryOp::Abs)
        },
        subscripts: "ij,j,i->ij",
        dtypes: &[F32],
        extents: LARGE_MATRIX,
    },
    Stop {
        name: "sum-rows",
        operation: EINSUM,
        subscripts: "ij->i",
        dtypes: &[F32],
        extents: LARGE_MATRIX,
    },
    Stop {
        name: "max-columns",
        operation: |subscripts| Operation::reduce(ReduceOp::Max, subscripts),
        subscripts: "ij->j",
        dtypes: &[F32],
        extents: LARGE_MATRIX,
    },
];

/// The name, the algorithm, the type, and the settings beside the number of items.
const ARRAY_TOUR: &[(&str, &str, DType, &str)] = &[
    ("array-sum", "reduce", F32, ""),
    ("scan", "scan", F32, ""),
    ("scan-segments", "scan", F32, "segment=1000 lengths=mixed"),
    ("sum-by-key", "reduce-by-key", F32, ""),
    ("select", "select", F32, ""),
    ("histogram", "histogram", F32, "bins=256"),
    ("sort", "sort", U32, ""),
    ("sort-by-key", "sort-by-key", F32, ""),
    ("sort-segments", "sort", U32, "segment=1000 lengths=random"),
    ("top-100", "top-k", F32, "k=100"),
    ("merge", "merge", U32, ""),
];
/// On a CPU and on a GPU.
const ITEMS: [&str; 2] = ["2^23", "2^25"];

/// The name, the layer, the settings, and the batch on a CPU and on a GPU.
const LAYER_TOUR: &[(&str, &str, &str, [usize; 2])] = &[
    ("convolution", "convolution", "c=128 size=28 k=128 kernel=3 pad=1", [8, 64]),
    ("convolution-data", "convolution", "c=128 size=28 k=128 kernel=3 pad=1 pass=data", [8, 64]),
    (
        "convolution-weights",
        "convolution",
        "c=128 size=28 k=128 kernel=3 pad=1 pass=weights",
        [8, 64],
    ),
    ("depthwise", "convolution", "c=128 size=56 k=128 kernel=3 pad=1 groups=128", [8, 64]),
    ("attention", "attention", "heads=8 queries=1024 width=64 causal=yes", [1, 32]),
    (
        "attention-backward",
        "attention",
        "heads=8 queries=1024 width=64 causal=yes pass=backward",
        [1, 32],
    ),
    ("layer-norm", "layer-norm", "c=4096", [2048, 16384]),
    ("batch-norm", "batch-norm", "c=256 size=56", [8, 64]),
    ("softmax", "softmax", "c=4096", [2048, 16384]),
    ("max-pool", "max-pool", "c=64 size=112 kernel=3 stride=2 pad=1", [8, 64]),
];
/// On a CPU and on a GPU.
const LAYER_TYPES: [DType; 2] = [F32, Bf16];

pub fn cases(device: DeviceKind, precision: Precision) -> Result<Vec<Case>> {
    let (mut cases, size) = (Vec::new(), usize::from(device != DeviceKind::Cpu));
    for stop in TOUR {
        let extents = stop.extents[size];
        let case = Case::tensor(stop.operation, stop.subscripts, extents, F32)?.named(stop.name);
        // Integers have no precision to choose.
        let suited = |dtype: &&DType| precision == Precision::Full || !dtype.is_integral();
        cases.extend(stop.dtypes.iter().filter(suited).map(|&dtype| case.in_type(dtype)));
    }
    for &(name, algorithm, dtype, settings) in ARRAY_TOUR {
        cases.push(
            Case::workload(algorithm, &format!("n={} {settings}", ITEMS[size]), dtype)?.named(name),
        );
    }
    for &(name, layer, settings, batch) in LAYER_TOUR {
        let settings = format!("n={} {settings}", batch[size]);
        cases.push(Case::workload(layer, &settings, LAYER_TYPES[size])?.named(name));
    }
    Ok(cases)
}
