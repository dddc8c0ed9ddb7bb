# Builds saxpy for the GPUs of this machine, against an installed wootz:
#
#     cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && build/saxpy
#
# For another machine, name its targets, as in -DGPU_TARGETS="gfx90a;gfx942" or sm_90a.
cmake_minimum_required(VERSION 3.21)
project(saxpy CXX)
find_package(wootz REQUIRED)

if(NOT GPU_TARGETS)
  get_target_property(wootz wootz::command LOCATION)
  execute_process(COMMAND ${wootz} doctor --arch OUTPUT_VARIABLE lines COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL "[^\r\n]+" GPU_TARGETS "${lines}")
endif()

# One program has one vendor's runtime. With GPUs of both, that of the first target decides.
if(GPU_TARGETS MATCHES "^gfx")
  set(language HIP)
  # Left to itself, HIP builds for NVIDIA on some machines that have a CUDA toolkit.
  set(CMAKE_HIP_PLATFORM amd CACHE STRING "")
  list(FILTER GPU_TARGETS INCLUDE REGEX "^gfx")
elseif(GPU_TARGETS MATCHES "^sm_")
  set(language CUDA)
  list(FILTER GPU_TARGETS INCLUDE REGEX "^sm_")
  list(TRANSFORM GPU_TARGETS REPLACE "^sm_" "")
else()
  message(FATAL_ERROR "No GPU was found; `wootz doctor` says why. Or set GPU_TARGETS, as to sm_90a or gfx942.")
endif()
set(CMAKE_${language}_ARCHITECTURES ${GPU_TARGETS})
set(CMAKE_${language}_STANDARD 17)
message(STATUS "Building with ${language} for ${GPU_TARGETS}")
enable_language(${language})

add_executable(saxpy main.cu)
set_source_files_properties(main.cu PROPERTIES LANGUAGE ${language})
# The collectives are headers, so nothing of wootz is linked.
target_include_directories(saxpy PRIVATE $<TARGET_PROPERTY:wootz::wootz,INTERFACE_INCLUDE_DIRECTORIES>)
