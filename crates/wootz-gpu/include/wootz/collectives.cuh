// The whole library of warp and block collectives, for CUDA and HIP. docs/collectives.md is its
// manual, and what that page does not name is not public.
#pragma once
#include "atomics.cuh"
#include "block_radix_sort.cuh"
#include "block_runs.cuh"
#include "block_scan.cuh"
#include "tile.cuh"
#include "tile_histogram.cuh"
#include "tile_merge_sort.cuh"
#include "tile_neighbours.cuh"
#include "warp_scan.cuh"
