# A project of ordinary CUDA, whose program checks itself in the emulator.
#   cmake -S . -B build -DCMAKE_PREFIX_PATH=WHERE_FOVEA_IS && cmake --build build && ctest --test-dir build
cmake_minimum_required(VERSION 3.25)
project(course LANGUAGES CXX)

find_package(fovea-cuda REQUIRED)
fovea_add_cuda_program(stencil ../cuda/stencil.cu)

enable_testing()
add_test(NAME stencil COMMAND stencil)
