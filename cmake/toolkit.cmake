# lib/fovea: what `fovea cuda` and `fovea grade` compile programs with. The build folder has it as the
# installed package does. In its lists of flags, @HERE@ stands for that folder.
set(FOVEA_TOOLKIT ${PROJECT_BINARY_DIR}/lib/fovea)
set(toolkit_source ${PROJECT_SOURCE_DIR}/kernels/toolkit)

file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${toolkit_source} ${toolkit_source}/include/*.h)
foreach(header ${headers})
  configure_file(${toolkit_source}/${header} ${FOVEA_TOOLKIT}/${header} COPYONLY)
endforeach()

# CUDA's other headers, which programs name and which hold nothing more.
function(fovea_header_aliases header)
  foreach(alias ${ARGN})
    file(CONFIGURE OUTPUT ${FOVEA_TOOLKIT}/include/${alias}.h CONTENT "#include <${header}.h>\n")
  endforeach()
endfunction()
fovea_header_aliases(cuda_runtime cuda cuda_runtime_api cuda_device_runtime_api cuda_profiler_api device_functions
  device_launch_parameters device_atomic_functions driver_types math_functions vector_functions vector_types)
fovea_header_aliases(cuda_fp16 cuda_bf16)
fovea_header_aliases(cooperative_groups cooperative_groups/reduce cooperative_groups/scan cooperative_groups/memcpy_async)

function(fovea_write_flags file)
  list(JOIN ARGN "\n" lines)
  file(GENERATE OUTPUT ${file} CONTENT "${lines}\n")
endfunction()

# The runtime is a shared library, so that a program links at once and with no library's -dev package.
if(LINUX AND fovea_dw_FOUND AND NOT FOVEA_SANITIZE)
  add_library(fovea_cuda SHARED $<TARGET_OBJECTS:fovea_emulator>)
  fovea_configure(fovea_cuda)
  fovea_add_unit(fovea_cuda toolkit OPTIONS ${FOVEA_MODERATELY} FILES ${toolkit_source}/counting/*.cpp
    ${toolkit_source}/runtime/*.cpp ${PROJECT_SOURCE_DIR}/tensor/memory/emu_memory.cpp ${PROJECT_SOURCE_DIR}/tensor/support/error.cpp)
  target_include_directories(fovea_cuda PRIVATE ${toolkit_source}/include)
  target_compile_options(fovea_cuda PRIVATE -ftls-model=initial-exec -fno-semantic-interposition)
  target_link_libraries(fovea_cuda PRIVATE Boost::context fmt::fmt PkgConfig::fovea_dw Threads::Threads)
  # It must call its own copies of templates, and not the program's, which have hooks.
  target_link_options(fovea_cuda PRIVATE LINKER:-Bsymbolic-functions LINKER:--no-undefined)
  set_target_properties(fovea_cuda PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${FOVEA_TOOLKIT} INSTALL_RPATH_USE_LINK_PATH ON)

  # See kernels/toolkit/runtime/c_library.cpp.
  set(FOVEA_WRAPPED memcpy memmove memset malloc free _Znwm _Znam _ZdlPv _ZdaPv _ZdlPvm _ZdaPvm __assert_fail)
  list(TRANSFORM FOVEA_WRAPPED PREPEND -Wl,--wrap=)
  fovea_write_flags(${FOVEA_TOOLKIT}/emulator-link.txt @HERE@/libfovea_cuda.so -Xlinker -rpath -Xlinker @HERE@ -pthread ${FOVEA_WRAPPED})
  set_property(GLOBAL PROPERTY FOVEA_CUDA_COMMAND fovea-cuda)
  set_property(GLOBAL PROPERTY FOVEA_CUDA_LINK_FLAGS fovea_cuda ${FOVEA_WRAPPED})
endif()

# For assignments that use the tensors, autograd and modules.
function(fovea_write_library_flags folder headers nn autograd kernels tensor)
  set(others $<TARGET_FILE:fmt::fmt> $<TARGET_FILE:Boost::context> $<TARGET_FILE:hwy::hwy> ${fovea_dw_LINK_LIBRARIES}
    -Wl,-rpath,$<TARGET_FILE_DIR:fmt::fmt> -pthread -ldl)
  if(FOVEA_HAS_CUDA)
    list(APPEND others $<TARGET_FILE:CUDA::cudart_static> -lrt)
  endif()
  if(FOVEA_HAS_MPI)
    list(APPEND others ${MPI_CXX_LIBRARIES})
  endif()
  set(whole -Wl,--whole-archive ${kernels} -Wl,--no-whole-archive)
  if(APPLE)
    set(whole -Wl,-force_load ${kernels})
  endif()
  fovea_write_flags(${folder}/library-link.txt ${nn} ${autograd} ${whole} ${tensor} ${others})
  fovea_write_flags(${folder}/library-compile.txt -I${headers}
    "-I$<JOIN:$<TARGET_PROPERTY:fmt::fmt,INTERFACE_INCLUDE_DIRECTORIES>,\n-I>")
endfunction()
set(archives fovea_nn fovea_autograd fovea_kernel_archive fovea_tensor)
list(TRANSFORM archives REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE built)
list(TRANSFORM archives REPLACE ".+" "@HERE@/../../${CMAKE_INSTALL_LIBDIR}/$<TARGET_FILE_NAME:\\0>" OUTPUT_VARIABLE installed)
fovea_write_library_flags(${FOVEA_TOOLKIT} ${PROJECT_SOURCE_DIR} ${built})
fovea_write_library_flags(${PROJECT_BINARY_DIR}/package @HERE@/../../${CMAKE_INSTALL_INCLUDEDIR}/fovea ${installed})

# For --load.
fovea_emulator_flags(flags)
fovea_write_flags(${FOVEA_TOOLKIT}/kernel-compile.txt ${flags})

find_path(FOVEA_ONEDNN_INCLUDE_DIR dnnl.hpp)
find_library(FOVEA_ONEDNN_LIBRARY dnnl)
if(LINUX AND FOVEA_ONEDNN AND FOVEA_ONEDNN_INCLUDE_DIR AND FOVEA_ONEDNN_LIBRARY AND NOT FOVEA_SANITIZE)
  find_package(OpenMP QUIET COMPONENTS CXX)
endif()
if(FOVEA_ONEDNN AND FOVEA_ONEDNN_LIBRARY AND TARGET OpenMP::OpenMP_CXX)
  add_library(fovea_onednn MODULE ${PROJECT_SOURCE_DIR}/kernels/conv/onednn/rows.cpp)
  fovea_configure(fovea_onednn)
  target_compile_options(fovea_onednn PRIVATE ${FOVEA_LIGHTLY})
  target_include_directories(fovea_onednn SYSTEM PRIVATE ${FOVEA_ONEDNN_INCLUDE_DIR})
  target_link_libraries(fovea_onednn PRIVATE ${FOVEA_ONEDNN_LIBRARY} OpenMP::OpenMP_CXX fmt::fmt)
  set_target_properties(fovea_onednn PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${FOVEA_TOOLKIT} INSTALL_RPATH_USE_LINK_PATH ON)
endif()
