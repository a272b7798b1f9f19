# Kernels of your own may live in other folders; see docs/kernel-lab.md.
set(sources "")
set(cuda_sources "")
foreach(folder ${CMAKE_CURRENT_SOURCE_DIR} ${FOVEA_KERNEL_DIRS})
  get_filename_component(folder ${folder} ABSOLUTE BASE_DIR ${PROJECT_SOURCE_DIR})
  if(NOT IS_DIRECTORY ${folder})
    message(FATAL_ERROR "FOVEA_KERNEL_DIRS names ${folder}, which is not a folder")
  endif()
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${folder}/*.cpp)
  list(APPEND sources ${found})
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${folder}/*.cu)
  list(APPEND cuda_sources ${found})
endforeach()

if(FOVEA_HAS_CUDA)
  list(FILTER sources EXCLUDE REGEX "cuda/card_absent.cpp$")
else()
  list(FILTER sources EXCLUDE REGEX "cuda/check_cuda.cpp$")
endif()
if(NOT FOVEA_HAS_CUBLAS)
  list(FILTER sources EXCLUDE REGEX "matmul/cuda/cublas.cpp$")
endif()
if(NOT FOVEA_HAS_CUDNN)
  list(FILTER sources EXCLUDE REGEX "/conv/cudnn/")
  list(FILTER cuda_sources EXCLUDE REGEX "/conv/cudnn/")
endif()

add_library(fovea_kernel_archive STATIC ${sources})
fovea_configure(fovea_kernel_archive)
fovea_add_cuda(fovea_kernel_archive ${cuda_sources})
target_link_libraries(fovea_kernel_archive
  PUBLIC fovea_tensor
  PRIVATE Boost::context hwy::hwy Threads::Threads ${CMAKE_DL_LIBS}
    $<$<BOOL:${FOVEA_HAS_CUDA}>:CUDA::cudart_static>)

set(highway_sources ${sources})
list(FILTER highway_sources INCLUDE REGEX "/cpu/[^/]*$")
set_source_files_properties(${highway_sources} PROPERTIES COMPILE_DEFINITIONS "${FOVEA_HIGHWAY_DEFINITIONS}")
set_source_files_properties(emulator/emulator.cpp PROPERTIES
  COMPILE_DEFINITIONS FOVEA_EMULATOR_HOOKS=$<IF:$<BOOL:${FOVEA_SANITIZE}>,false,true>)
set_source_files_properties(matmul/cuda/cublas.cpp PROPERTIES
  COMPILE_DEFINITIONS FOVEA_VENDOR_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
set_source_files_properties(conv/cudnn/plans.cpp PROPERTIES
  COMPILE_DEFINITIONS FOVEA_VENDOR_FOLDER="${FOVEA_CUDNN_FOLDER}"
  COMPILE_OPTIONS "-isystem;${FOVEA_CUDNN_INCLUDE_DIR};-Wno-deprecated-declarations")

# Nothing calls a variant by name: its row adds it to a table. So the linker must keep every file.
add_library(fovea_kernels INTERFACE)
target_link_libraries(fovea_kernels INTERFACE "$<LINK_LIBRARY:WHOLE_ARCHIVE,fovea_kernel_archive>")

# For CI: the kernels for every kind of card, refusing any that spills registers.
if(FOVEA_HAS_CUDA)
  add_library(fovea_all_cards OBJECT EXCLUDE_FROM_ALL ${cuda_sources})
  fovea_configure(fovea_all_cards)
  set_target_properties(fovea_all_cards PROPERTIES CUDA_ARCHITECTURES "75-real;80-real;90")
  target_compile_options(fovea_all_cards PRIVATE "-Xptxas=--warn-on-spills,--warning-as-error")
endif()
