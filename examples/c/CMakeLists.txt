# Builds the samples against an installed wootz, and runs them as tests:
#
#     cmake -S . -B build -DCMAKE_PREFIX_PATH=PREFIX && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.21)
project(wootz_samples C CXX)
set(CMAKE_C_STANDARD 11)
set(CMAKE_CXX_STANDARD 17)
enable_testing()

find_package(wootz REQUIRED)
find_package(hiptensor 2.0 REQUIRED)
find_package(miopen REQUIRED)

function(sample name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ${library} $<$<BOOL:${UNIX}>:m>)
  add_test(NAME ${name} COMMAND ${name})
  # Windows looks for a program's libraries beside it.
  get_target_property(kind ${library} TYPE)
  if(WIN32 AND kind STREQUAL SHARED_LIBRARY)
    add_custom_command(TARGET ${name} POST_BUILD VERBATIM COMMAND
      ${CMAKE_COMMAND} -E copy_if_different $<TARGET_FILE:${library}> $<TARGET_FILE_DIR:${name}>)
  endif()
endfunction()

sample(wootz_tour wootz_tour.c wootz::wootz)
sample(wootz_tour_static wootz_tour.c wootz::static)
sample(hiptensor_contraction hiptensor_contraction.c hiptensor::hiptensor)
sample(hiptensor_elementwise hiptensor_elementwise.c hiptensor::hiptensor)
sample(hiptensor_plan_cache hiptensor_plan_cache.c hiptensor::hiptensor)
sample(hiptensor_1x hiptensor_1x.cpp hiptensor::hiptensor-1.x)
sample(miopen_convolution miopen_convolution.c MIOpen)
