file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB test_files *_test.cpp *_test.cu)
if(NOT FOVEA_HAS_DOWNLOADS)
  list(FILTER sources EXCLUDE REGEX downloads_test)
  list(FILTER test_files EXCLUDE REGEX downloads_test)
endif()

if(NOT FOVEA_HAS_CUDNN)
  list(FILTER sources EXCLUDE REGEX cudnn_test)
  list(FILTER test_files EXCLUDE REGEX cudnn_test)
endif()

add_executable(fovea_tests ${sources})
fovea_configure(fovea_tests)
file(GLOB emulated CONFIGURE_DEPENDS *.cu)
if(NOT FOVEA_KERNEL_DIRS MATCHES own_kernel)
  list(APPEND emulated ${PROJECT_SOURCE_DIR}/examples/own_kernel/atomic_weight_gradient.cu)
endif()
fovea_add_emulated(fovea_tests ${emulated})
target_link_libraries(fovea_tests
  PRIVATE fovea_experiments doctest::doctest nlohmann_json::nlohmann_json PkgConfig::stb ZLIB::ZLIB)
# The work is in the libraries, so optimising the tests would only slow the build.
target_compile_options(fovea_tests PRIVATE -O0)
target_compile_definitions(fovea_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
add_dependencies(fovea_tests fovea)
fovea_embed_text(fovea_tests parity/recorded.json parity_recorded.inc)

add_executable(fovea_probe parity/probe.cpp)
fovea_configure(fovea_probe)
target_link_libraries(fovea_probe PRIVATE fovea_models)
add_executable(fovea_probe_srgan parity/probe_srgan.cpp)
fovea_configure(fovea_probe_srgan)
target_link_libraries(fovea_probe_srgan PRIVATE fovea_experiments)

# A CTest test for each NAME_test file, whose cases are in the doctest suite NAME.
foreach(test_file ${test_files})
  get_filename_component(suite ${test_file} NAME_WE)
  string(REGEX REPLACE "_test$" "" suite ${suite})
  add_test(NAME ${suite} COMMAND fovea_tests --test-suite=${suite})
  set_tests_properties(${suite} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

add_test(NAME layering
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/layering.cmake)

# For cute/check. CuTe's headers are too heavy to lint, so these stay out of the list of commands.
if(FOVEA_CUTLASS_INCLUDE AND FOVEA_HAS_CUDA)
  add_executable(fovea_cute_layouts EXCLUDE_FROM_ALL cute/layouts.cpp)
  fovea_configure(fovea_cute_layouts)
  set_target_properties(fovea_cute_layouts PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(fovea_cute_layouts SYSTEM PRIVATE ${FOVEA_CUTLASS_INCLUDE})
  target_link_libraries(fovea_cute_layouts PRIVATE fovea_kernels CUDA::toolkit)
  target_include_directories(fovea_cute_layouts SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS}/cccl)
  add_custom_target(fovea_cute_ptx ${CMAKE_CUDA_COMPILER} -std=c++20 -arch=sm_80 -ptx -w --expt-relaxed-constexpr
    -I${PROJECT_SOURCE_DIR} -I${FOVEA_CUTLASS_INCLUDE} ${CMAKE_CURRENT_SOURCE_DIR}/cute/instructions.cu)
endif()
