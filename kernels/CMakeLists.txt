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

# Keeps either a back end's file or its stub.
macro(fovea_keep_either condition file stub)
  if(${condition})
    list(FILTER sources EXCLUDE REGEX "/${stub}$")
  else()
    list(FILTER sources EXCLUDE REGEX "/${file}$")
  endif()
endmacro()

fovea_keep_either(FOVEA_HAS_CUDA cuda/check_cuda.cpp cuda/card_absent.cpp)
fovea_keep_either("FOVEA_HAS_CUDA;AND;FOVEA_NVTX_INCLUDE_DIR" cuda/nvtx.cpp cuda/nvtx_absent.cpp)
fovea_keep_either(fovea_dw_FOUND emulator/dwarf.cpp emulator/dwarf_absent.cpp)
fovea_keep_either(FOVEA_HAS_MPI ranks/mpi.cpp ranks/mpi_absent.cpp)
fovea_keep_either(FOVEA_HAS_NCCL ranks/nccl.cpp ranks/nccl_absent.cpp)
if(NOT FOVEA_HAS_CUDA)
  list(FILTER sources EXCLUDE REGEX "cuda/tensor_map.cpp$")
endif()
if(NOT FOVEA_HAS_CUBLAS)
  list(FILTER sources EXCLUDE REGEX "matmul/cuda/cublas.cpp$")
endif()
if(NOT FOVEA_HAS_CUDNN)
  list(FILTER sources EXCLUDE REGEX "/conv/cudnn/")
  list(FILTER cuda_sources EXCLUDE REGEX "/conv/cudnn/rows")
endif()

# The emulator's core also serves programs of ordinary CUDA, through the library of cmake/toolkit.cmake.
set(core ${sources})
list(FILTER core INCLUDE REGEX "/kernels/(emulator/[^/]*|toolkit/findings.cpp)$")
list(FILTER core EXCLUDE REGEX "/(debugger|emulator|intrinsics|tensor_cores|tma|warpgroup)\\.cpp$")
file(GLOB_RECURSE apart toolkit/*.cpp conv/onednn/*.cpp)
list(REMOVE_ITEM sources ${core} ${apart})
add_library(fovea_emulator OBJECT)
fovea_configure(fovea_emulator)
fovea_add_unit(fovea_emulator emulator FILES ${core} OPTIONS ${FOVEA_MODERATELY})
set_target_properties(fovea_emulator PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_compile_options(fovea_emulator PRIVATE -ftls-model=initial-exec -fno-semantic-interposition)
if(FOVEA_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # A fiber's first frames never return. On the sanitizer's fake stack they would pile up, until every call searched it all.
  target_compile_options(fovea_emulator PRIVATE -fsanitize-address-use-after-return=never)
endif()
target_compile_definitions(fovea_emulator PRIVATE FOVEA_BUILD_FOLDER="${CMAKE_BINARY_DIR}")
target_link_libraries(fovea_emulator PRIVATE Boost::context fmt::fmt $<TARGET_NAME_IF_EXISTS:PkgConfig::fovea_dw>)

# Plain C++ goes into two units. Files that have SIMD code or flags of their own are compiled alone,
# and so are those of other folders.
set(together ${sources})
list(FILTER together EXCLUDE REGEX "/(cpu|cudnn)/[^/]*$|/(cublas|debugger|emulator|mpi|nccl)\\.cpp$")
file(GLOB_RECURSE ours *.cpp)
set(foreign ${sources})
list(REMOVE_ITEM foreign ${ours})
list(REMOVE_ITEM together ${foreign})
set(alone ${sources})
list(REMOVE_ITEM alone ${together})
set(set_up ${together})
list(FILTER set_up INCLUDE REGEX "/lab/[^/]*$|/(catalogue|doctor|tuning|examples|notation)\\.cpp$")
list(REMOVE_ITEM together ${set_up})

add_library(fovea_kernel_archive STATIC ${alone} $<TARGET_OBJECTS:fovea_emulator>)
fovea_configure(fovea_kernel_archive)
fovea_add_unit(fovea_kernel_archive kernels FILES ${together} OPTIONS ${FOVEA_MODERATELY})
fovea_add_unit(fovea_kernel_archive lab FILES ${set_up} OPTIONS ${FOVEA_LIGHTLY})
# nvcc spends seconds on the headers of every file, so CUDA files share units too. A new rung of
# convolution is in none of them, and so compiles quickly while it is being written.
function(fovea_join_cuda name)
  if(FOVEA_UNITY AND NOT FOVEA_DEBUG_KERNELS)
    file(GLOB members ${ARGN})
    list(REMOVE_ITEM cuda_sources ${members})
    fovea_write_unit(unit units/${name} ${members})
    set(cuda_sources ${cuda_sources} ${unit} PARENT_SCOPE)
  endif()
endfunction()
fovea_join_cuda(small_kernels.cu ops/*/cuda/*.cu copy/cuda/*.cu cuda/column_block.cu lab/cuda/*.cu
  conv/cuda/tensor/*.cu)
fovea_join_cuda(lower_rungs.cu conv/cuda/naive.cu conv/cuda/shared_tiles.cu conv/cuda/register_tiles.cu
  conv/cuda/mma.cu conv/cuda/few_channels.cu conv/cudnn/padding.cu)
fovea_add_cuda(fovea_kernel_archive ${cuda_sources})
target_link_libraries(fovea_kernel_archive
  PUBLIC fovea_tensor
  PRIVATE Boost::context hwy::hwy Threads::Threads ${CMAKE_DL_LIBS})
if(FOVEA_HAS_CUDA)
  target_link_libraries(fovea_kernel_archive PRIVATE CUDA::cudart_static)
  # Where warnings are errors, as in CI, so is a kernel that spills registers.
  target_compile_options(fovea_kernel_archive PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills>)
endif()
if(fovea_dw_FOUND)
  target_link_libraries(fovea_kernel_archive PRIVATE PkgConfig::fovea_dw)
endif()
if(FOVEA_HAS_MPI)
  # Its flags are for the one file that needs them.
  set_source_files_properties(ranks/mpi.cpp PROPERTIES COMPILE_DEFINITIONS "OMPI_SKIP_MPICXX;MPICH_SKIP_MPICXX")
  foreach(folder ${MPI_CXX_INCLUDE_DIRS})
    set_property(SOURCE ranks/mpi.cpp APPEND PROPERTY COMPILE_OPTIONS -isystem${folder})
  endforeach()
  target_link_libraries(fovea_kernel_archive PRIVATE ${MPI_CXX_LIBRARIES})
endif()

set_source_files_properties(emulator/debugger.cpp PROPERTIES COMPILE_OPTIONS -g)

set(highway_sources ${sources})
list(FILTER highway_sources INCLUDE REGEX "/cpu/[^/]*$")
set_source_files_properties(${highway_sources} PROPERTIES COMPILE_DEFINITIONS "${FOVEA_HIGHWAY_DEFINITIONS}")
set_source_files_properties(emulator/emulator.cpp PROPERTIES
  COMPILE_DEFINITIONS FOVEA_EMULATOR_HOOKS=$<IF:$<BOOL:${FOVEA_SANITIZE}>,false,true>)
set_source_files_properties(ops/matmul/cuda/cublas.cpp PROPERTIES
  COMPILE_DEFINITIONS FOVEA_VENDOR_FOLDER="${CUDAToolkit_LIBRARY_DIR}")
set_source_files_properties(conv/cudnn/layers.cpp conv/cudnn/plans.cpp PROPERTIES
  COMPILE_DEFINITIONS FOVEA_VENDOR_FOLDER="${FOVEA_CUDNN_FOLDER}"
  COMPILE_OPTIONS "-isystem;${FOVEA_CUDNN_INCLUDE_DIR};-Wno-deprecated-declarations")

set_source_files_properties(ranks/nccl.cpp PROPERTIES
  COMPILE_DEFINITIONS FOVEA_VENDOR_FOLDER="${FOVEA_NCCL_FOLDER}" COMPILE_OPTIONS -isystem${FOVEA_NCCL_INCLUDE_DIR})

# Nothing calls a variant by name: its row adds it to a table. So the linker must keep every file.
add_library(fovea_kernels INTERFACE)
target_link_libraries(fovea_kernels INTERFACE
  "$<BUILD_INTERFACE:$<LINK_LIBRARY:WHOLE_ARCHIVE,fovea_kernel_archive>>"
  "$<INSTALL_INTERFACE:$<LINK_LIBRARY:WHOLE_ARCHIVE,fovea::fovea_kernel_archive>>")
