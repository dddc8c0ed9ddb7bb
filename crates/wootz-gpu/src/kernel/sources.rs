//! The C++ files, built into the library since the run-time compilers are given no include path.

macro_rules! sources {
    ($folder:literal: $($path:literal,)*) => {
        &[$(($path, include_str!(concat!("../../", $folder, "/", $path)))),*]
    };
}

/// The header-only library: each file's path and text.
pub const HEADERS: &[(&str, &str)] = sources!["include":
    "wootz/atomics.cuh",
    "wootz/block_radix_rank.cuh",
    "wootz/block_radix_sort.cuh",
    "wootz/block_runs.cuh",
    "wootz/block_scan.cuh",
    "wootz/collectives.cuh",
    "wootz/memory.cuh",
    "wootz/numbers.cuh",
    "wootz/operators.cuh",
    "wootz/platform.cuh",
    "wootz/rank.cuh",
    "wootz/search.cuh",
    "wootz/tile.cuh",
    "wootz/tile_histogram.cuh",
    "wootz/tile_merge_sort.cuh",
    "wootz/tile_neighbours.cuh",
    "wootz/warp.cuh",
    "wootz/warp_scan.cuh",
];

const ENGINE_FILES: &[(&str, &str)] = sources!["kernels":
    "array/bins.cuh",
    "array/clear.cuh",
    "array/copy_ranges.cuh",
    "array/for_each.cuh",
    "array/histogram.cuh",
    "array/merge.cuh",
    "array/merge_sort.cuh",
    "array/merge_sort_boundaries.cuh",
    "array/merge_sort_pass.cuh",
    "array/merge_sort_tiles.cuh",
    "array/merging.cuh",
    "array/order.cuh",
    "array/scan/check_segments.cuh",
    "array/scan/columns.cuh",
    "array/scan/decode.cuh",
    "array/scan/folds.cuh",
    "array/scan/keys.cuh",
    "array/scan/lists.cuh",
    "array/scan/look_back.cuh",
    "array/scan/published.cuh",
    "array/scan/reduce.cuh",
    "array/scan/run_lengths.cuh",
    "array/scan/run_starts.cuh",
    "array/scan/runs.cuh",
    "array/scan/scan.cuh",
    "array/scan/segments.cuh",
    "array/scan/select.cuh",
    "array/scan/tiles.cuh",
    "array/search.cuh",
    "array/sequences.cuh",
    "array/sort/bitonic.cuh",
    "array/sort/classify.cuh",
    "array/sort/count.cuh",
    "array/sort/look_back.cuh",
    "array/sort/network.cuh",
    "array/sort/pass.cuh",
    "array/sort/span.cuh",
    "array/sort/tiles.cuh",
    "array/top_k/bests.cuh",
    "array/top_k/descend.cuh",
    "array/top_k/pick.cuh",
    "array/top_k/short_rows.cuh",
    "array/top_k/spread.cuh",
    "array/top_k/threshold.cuh",
    "array/zero.cuh",

    "activations.cuh",
    "digits.cuh",
    "launch.cuh",
    "nest.cuh",
    "map.cuh",
    "masks.cuh",
    "reduce.cuh",
    "nn/attention/few_queries.cuh",
    "nn/attention/fragments.cuh",
    "nn/attention/gradients.cuh",
    "nn/attention/hopper.cuh",
    "nn/attention/hopper_forward.cuh",
    "nn/attention/hopper_gradient.cuh",
    "nn/attention/join.cuh",
    "nn/attention/means.cuh",
    "nn/attention/mma.cuh",
    "nn/attention/mma_forward.cuh",
    "nn/attention/mma_gradient.cuh",
    "nn/attention/parts.cuh",
    "nn/attention/scores.cuh",
    "nn/attention/softmax.cuh",
    "nn/attention/tiles.cuh",
    "nn/attention/tiles_forward.cuh",
    "nn/attention/tiles_gradient.cuh",
    "nn/attention/view.cuh",
    "nn/attention/warpgroup.cuh",
    "nn/convolution/depthwise.cuh",
    "nn/convolution/general.cuh",
    "nn/convolution/pad.cuh",
    "nn/layers/cross_entropy.cuh",
    "nn/layers/ctc.cuh",
    "nn/layers/denominator.cuh",
    "nn/layers/dropout.cuh",
    "nn/layers/embedding_gradient.cuh",
    "nn/layers/gather.cuh",
    "nn/layers/groups.cuh",
    "nn/layers/links.cuh",
    "nn/layers/look_up.cuh",
    "nn/layers/loops.cuh",
    "nn/layers/normalize.cuh",
    "nn/layers/normalize_gradient.cuh",
    "nn/layers/softmax.cuh",
    "nn/layers/softmax_gradient.cuh",
    "nn/layers/total.cuh",
    "nn/philox.cuh",
    "matrix/tile.cuh",
    "matrix/loader.cuh",
    "matrix/fma.cuh",
    "matrix/mma_atoms.cuh",
    "matrix/mma.cuh",
    "matrix/wave_atoms.cuh",
    "matrix/mfma_atoms.cuh",
    "matrix/wmma_atoms.cuh",
    "matrix/wave.cuh",
    "matrix/epilogue.cuh",
    "matrix/pipeline.cuh",
    "matrix/peak.cuh",
    "hopper/barriers.cuh",
    "hopper/batches.cuh",
    "hopper/prefetch.cuh",
    "hopper/ring.cuh",
    "hopper/swizzle.cuh",
    "hopper/tensor_copy.cuh",
    "hopper/window_copy.cuh",
    "hopper/wgmma.cuh",
    "hopper/pipeline.cuh",
    "hopper/peak.cuh",
];

/// Puts each of our files where it is first included, with quotes at the start of a line. A name is
/// looked up beside the file that gives it, and then from `include/` and `kernels/`.
pub(crate) fn expand(source: &str) -> String {
    let mut text = String::new();
    append(&mut text, source, "", &mut Vec::new());
    text
}

fn append(text: &mut String, source: &str, path: &str, included: &mut Vec<&'static str>) {
    let folder = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
    let find = |path: &str| HEADERS.iter().chain(ENGINE_FILES).find(|file| file.0 == path);
    for line in source.split_inclusive('\n').filter(|line| !line.starts_with("#pragma once")) {
        let name = line.strip_prefix("#include \"").and_then(|rest| rest.split('"').next());
        match name.and_then(|name| find(&format!("{folder}{name}")).or_else(|| find(name))) {
            Some((path, _)) if included.contains(path) => {}
            Some((path, source)) => {
                included.push(path);
                append(text, source, path, included);
            }
            None => text.push_str(line),
        }
    }
}
