cmake_minimum_required(VERSION 3.25)
project(fovea VERSION 0.1.0 LANGUAGES CXX)

set(FOVEA_CUDA AUTO CACHE STRING "Build the CUDA back end: ON, OFF, or AUTO for where nvcc is found")
set(FOVEA_KERNEL_DIRS "" CACHE STRING "Folders of further kernel variants")
option(FOVEA_DOWNLOADS "Download weights and data, if libcurl, libarchive and libcrypto are found" ON)
option(FOVEA_MORE_FORMATS "Read HEIC, AVIF and TIFF, if libheif and libtiff are found" ON)
option(FOVEA_BUILD_TESTS "Build the tests, benchmarks and examples" ON)
option(FOVEA_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)
include(cmake/cuda.cmake)

# Each folder may use only those before it; tests/layering.cmake checks the includes.
add_subdirectory(tensor)
add_subdirectory(kernels)
add_subdirectory(autograd)
add_subdirectory(nn)
add_subdirectory(data)
add_subdirectory(models)
add_subdirectory(experiments)

if(FOVEA_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
