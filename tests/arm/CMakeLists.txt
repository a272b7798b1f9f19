# The CPU kernels and their tests alone, which need few libraries. See `check`.
cmake_minimum_required(VERSION 3.25)
project(fovea_arm LANGUAGES CXX)

get_filename_component(root ../.. ABSOLUTE)
include(${root}/cmake/targets.cmake)
file(GLOB_RECURSE sources ${root}/tensor/*.cpp ${root}/kernels/*.cpp)
list(FILTER sources EXCLUDE REGEX "/(cudnn|lab)/|/(cuda_backend|check_cuda|cublas|dwarf|mpi|nccl|json|safetensors|hooks)\\.cpp$")
find_library(hwy hwy REQUIRED)
find_library(fmt fmt REQUIRED)
find_library(context boost_context REQUIRED)

add_executable(check_kernels ${sources} ../main.cpp ../support.cpp ../kernels_test.cpp)
target_compile_features(check_kernels PRIVATE cxx_std_20)
target_include_directories(check_kernels PRIVATE ${root})
target_compile_definitions(check_kernels PRIVATE FOVEA_EMULATOR_HOOKS=false FOVEA_BUILD_FOLDER="" ${FOVEA_HIGHWAY_DEFINITIONS})
# The linker drops the helpers that would need the rest of Fovea.
target_compile_options(check_kernels PRIVATE -O2 -ffunction-sections)
target_link_libraries(check_kernels PRIVATE ${hwy} ${fmt} ${context} -Wl,--gc-sections)
