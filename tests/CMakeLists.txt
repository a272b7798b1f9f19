file(GLOB sources CONFIGURE_DEPENDS *.cpp)
file(GLOB test_files CONFIGURE_DEPENDS *_test.cpp *_test.cu)
if(NOT FOVEA_HAS_DOWNLOADS)
  list(FILTER sources EXCLUDE REGEX downloads_test)
  list(FILTER test_files EXCLUDE REGEX downloads_test)
endif()

if(NOT TARGET PkgConfig::fovea_tiff)
  list(FILTER sources EXCLUDE REGEX tiff_test)
  list(FILTER test_files EXCLUDE REGEX tiff_test)
endif()

list(FILTER test_files EXCLUDE REGEX cudnn_test) # Its suite is needs_cudnn.
if(NOT FOVEA_HAS_CUDNN)
  list(FILTER sources EXCLUDE REGEX cudnn_test)
endif()

add_executable(fovea_tests ${sources} fuzz/parsers.cpp)
fovea_configure(fovea_tests)
file(GLOB emulated CONFIGURE_DEPENDS *.cu)
if(NOT FOVEA_KERNEL_DIRS MATCHES own_kernel)
  file(GLOB own_kernels CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/own_kernel/*.cu)
  list(APPEND emulated ${own_kernels})
endif()
fovea_add_emulated(fovea_tests ${emulated})
pkg_check_modules(webpmux REQUIRED IMPORTED_TARGET libwebpmux libwebp)
target_link_libraries(fovea_tests
  PRIVATE fovea_experiments doctest::doctest JPEG::JPEG nlohmann_json::nlohmann_json fovea_stb
    PkgConfig::fovea_lcms PkgConfig::webpmux ZLIB::ZLIB)
set_source_files_properties(colour_test.cpp formats_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "FOVEA_HAS_HEIF=$<TARGET_EXISTS:PkgConfig::fovea_heif>;FOVEA_HAS_TIFF=$<TARGET_EXISTS:PkgConfig::fovea_tiff>")
set(mpirun "")
if(FOVEA_HAS_MPI)
  execute_process(COMMAND ${MPIEXEC_EXECUTABLE} --version OUTPUT_VARIABLE launcher ERROR_QUIET)
  if(launcher MATCHES "Open ?(MPI|RTE)") # The tests use its options.
    set(mpirun ${MPIEXEC_EXECUTABLE})
  endif()
endif()
set_source_files_properties(ranks_test.cpp PROPERTIES COMPILE_DEFINITIONS
  "FOVEA_HAS_MPI=$<IF:$<BOOL:${FOVEA_HAS_MPI}>,true,false>;FOVEA_MPIRUN=\"${mpirun}\"")
# The work is in the libraries, so optimising the tests would only slow the build.
target_compile_options(fovea_tests PRIVATE -O0)
target_compile_definitions(fovea_tests PRIVATE DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
add_dependencies(fovea_tests fovea)
fovea_embed_text(fovea_tests parity/recorded.json parity_recorded.inc)
file(GLOB stored_files CONFIGURE_DEPENDS files/*)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/fovea-tests)
foreach(stored ${stored_files})
  configure_file(${stored} ${PROJECT_BINARY_DIR}/share/fovea-tests/ COPYONLY)
endforeach()

# libFuzzer comes with clang. Other builds only compile the target.
if(FOVEA_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  add_executable(fovea_fuzz fuzz/target.cpp fuzz/parsers.cpp)
  target_link_options(fovea_fuzz PRIVATE -fsanitize=fuzzer)
else()
  add_library(fovea_fuzz OBJECT fuzz/target.cpp)
endif()
fovea_configure(fovea_fuzz)
target_link_libraries(fovea_fuzz PRIVATE fovea_models)

add_executable(fovea_probe parity/probe.cpp)
fovea_configure(fovea_probe)
target_link_libraries(fovea_probe PRIVATE fovea_models)
add_executable(fovea_probe_srgan parity/probe_srgan.cpp)
fovea_configure(fovea_probe_srgan)
target_link_libraries(fovea_probe_srgan PRIVATE fovea_experiments)

add_executable(fovea_export_all oracles/export_all.cpp)
fovea_configure(fovea_export_all)
target_link_libraries(fovea_export_all PRIVATE fovea_models)
target_compile_options(fovea_export_all PRIVATE -O0)

# A CTest test for each NAME_test file, whose cases are in the doctest suite NAME.
foreach(test_file ${test_files})
  get_filename_component(suite ${test_file} NAME_WE)
  string(REGEX REPLACE "_test$" "" suite ${suite})
  add_test(NAME ${suite} COMMAND fovea_tests --test-suite=${suite})
  set_tests_properties(${suite} PROPERTIES FAIL_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

# The cases that need cuDNN or a Debian data package stand apart, so that CTest names them when they are skipped.
foreach(suite needs_cudnn needs_face_cascade needs_fashion_mnist)
  add_test(NAME ${suite} COMMAND fovea_tests --test-suite=${suite})
  set_tests_properties(${suite} PROPERTIES SKIP_REGULAR_EXPRESSION "test cases: +0 ")
endforeach()

# `fovea cuda` and `fovea grade` are tested from outside, as they compile programs of their own.
find_package(Python3 3.10 QUIET)
if(TARGET fovea_cuda AND Python3_FOUND)
  foreach(suite command costs grade verdicts)
    add_test(NAME cuda_${suite} COMMAND Python3::Interpreter -B -m unittest test_${suite}
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/cuda)
    set_tests_properties(cuda_${suite} PROPERTIES ENVIRONMENT FOVEA=$<TARGET_FILE:fovea>)
  endforeach()
endif()

add_test(NAME installer COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/installer)
foreach(check docs layering)
  add_test(NAME ${check}
    COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -P ${CMAKE_CURRENT_SOURCE_DIR}/${check}.cmake)
endforeach()

# For cute/check. CuTe's headers are too heavy to lint, so these stay out of the list of commands.
if(FOVEA_CUTLASS_INCLUDE AND FOVEA_HAS_CUDA)
  add_executable(fovea_cute_layouts EXCLUDE_FROM_ALL cute/layouts.cpp cute/descriptor.cpp)
  fovea_configure(fovea_cute_layouts)
  set_target_properties(fovea_cute_layouts PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  target_include_directories(fovea_cute_layouts SYSTEM PRIVATE ${FOVEA_CUTLASS_INCLUDE})
  target_link_libraries(fovea_cute_layouts PRIVATE fovea_kernels CUDA::toolkit)
  target_include_directories(fovea_cute_layouts SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS}/cccl)
  add_custom_target(fovea_cute_ptx ${CMAKE_CUDA_COMPILER} -std=c++20 -arch=sm_80 -ptx -w --expt-relaxed-constexpr
    -I${PROJECT_SOURCE_DIR} -I${FOVEA_CUTLASS_INCLUDE} ${CMAKE_CURRENT_SOURCE_DIR}/cute/instructions.cu)
endif()
