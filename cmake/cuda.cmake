# Finds nvcc, and compiles each .cu file twice: for the GPU, and as C++ for the emulator.

set(FOVEA_HAS_CUDA OFF)
if(FOVEA_CUDA)
  # Where environment modules, conda and pip put NVIDIA's software.
  execute_process(COMMAND python3 -c "import nvidia; print(*nvidia.__path__, sep=';', end='')"
    OUTPUT_VARIABLE pip_folders ERROR_QUIET)
  set(nvidia_folders $ENV{CUDNN_ROOT} $ENV{CUDNN_HOME} $ENV{EBROOTCUDNN} $ENV{NCCL_ROOT} $ENV{NCCL_HOME}
    $ENV{EBROOTNCCL} $ENV{CUDA_HOME} $ENV{CUDA_PATH} $ENV{CUDA_ROOT} $ENV{CONDA_PREFIX})
  foreach(folder ${pip_folders})
    file(GLOB packages ${folder}/*)
    list(APPEND nvidia_folders ${packages})
  endforeach()
  find_program(FOVEA_NVCC NAMES $ENV{CUDACXX} nvcc PATHS ${nvidia_folders} /usr/local/cuda PATH_SUFFIXES bin)
  if(FOVEA_NVCC OR CMAKE_CUDA_COMPILER)
    set(FOVEA_HAS_CUDA ON)
  elseif(NOT FOVEA_CUDA STREQUAL "AUTO")
    message(FATAL_ERROR "FOVEA_CUDA is ON, but nvcc was not found; put it on the PATH")
  endif()
endif()

# An old toolkit, or one that refuses this C++ compiler, should not stop a build for the CPU.
if(FOVEA_HAS_CUDA AND FOVEA_CUDA STREQUAL "AUTO" AND NOT CMAKE_CUDA_COMPILER)
  file(WRITE ${PROJECT_BINARY_DIR}/probe.cu "#include <span>\n__global__ void probe() {}\n")
  set(host_compiler "$ENV{CUDAHOSTCXX}")
  if(NOT host_compiler)
    set(host_compiler "${CMAKE_CUDA_HOST_COMPILER}")
  endif()
  list(TRANSFORM host_compiler PREPEND -ccbin=)
  execute_process(COMMAND ${FOVEA_NVCC} ${host_compiler} -std=c++20 -arch=sm_75 -c probe.cu
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR} RESULT_VARIABLE refused ERROR_VARIABLE reason OUTPUT_QUIET)
  if(refused)
    message(WARNING "Building without CUDA, because ${FOVEA_NVCC} cannot compile C++20. If it refuses the "
      "C++ compiler, name an older one in CUDAHOSTCXX.\n${reason}")
    set(FOVEA_HAS_CUDA OFF)
  endif()
endif()

if(FOVEA_HAS_CUDA)
  if(NOT CMAKE_CUDA_COMPILER)
    set(CMAKE_CUDA_COMPILER ${FOVEA_NVCC})
  endif()
  if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    # Only this machine's cards, which keeps the build short.
    execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
      OUTPUT_VARIABLE capabilities ERROR_QUIET)
    execute_process(COMMAND ${CMAKE_CUDA_COMPILER} --list-gpu-arch OUTPUT_VARIABLE known)
    string(REGEX MATCHALL "[0-9]+\\.[0-9]" capabilities "${capabilities}")
    string(REPLACE "." "" capabilities "${capabilities}")
    set(cards "")
    foreach(card ${capabilities})
      if(NOT known MATCHES "compute_${card}\n" AND card GREATER 75)
        set(card 80) # For a card newer than nvcc, the driver compiles this one's PTX.
      endif()
      if(card GREATER_EQUAL 75)
        list(APPEND cards ${card})
      endif()
    endforeach()
    list(REMOVE_DUPLICATES cards)
    if(NOT cards)
      set(cards any)
    endif()
    set(CMAKE_CUDA_ARCHITECTURES ${cards})
  endif()
  # With no card in sight, as on a login node, the build must serve whichever it meets. The kernels have
  # one form for sm_75 and one for all later cards, so nvcc need compile them only twice. Cards up to sm_90
  # get machine code, because a driver that is older than nvcc cannot compile its PTX.
  if(CMAKE_CUDA_ARCHITECTURES STREQUAL "any")
    set(CMAKE_CUDA_ARCHITECTURES 75-real)
    set(FOVEA_LATER_CARDS "-gencode=arch=compute_80,code=[sm_80,sm_90,compute_80]")
  endif()
  get_filename_component(toolkit ${CMAKE_CUDA_COMPILER}/../.. ABSOLUTE)
  if(EXISTS ${toolkit}/lib/libcudart_static.a AND NOT EXISTS ${toolkit}/lib64) # pip's, whose nvcc looks in lib64.
    string(APPEND CMAKE_CUDA_FLAGS " -L${toolkit}/lib")
  endif()
  enable_language(CUDA)
  if(FOVEA_LATER_CARDS OR CMAKE_CUDA_ARCHITECTURES MATCHES "all|native|90")
    set(FOVEA_HAS_SM90A ON)
  endif()
  # pip's toolkit has its libraries only under their numbered names.
  find_library(CUDA_CUDART NAMES cudart libcudart.so.13 libcudart.so.12 HINTS ${toolkit} PATH_SUFFIXES lib64 lib)
  find_package(CUDAToolkit 12 REQUIRED)
  string(APPEND FOVEA_FIND_AGAIN "fovea_need_package(CUDAToolkit ${CUDAToolkit_VERSION_MAJOR})\n")

  # Only their headers are needed here: the libraries are loaded when they are first used.
  macro(fovea_find_nvidia name header library)
    find_path(FOVEA_${name}_INCLUDE_DIR ${header} HINTS ${nvidia_folders} ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES include)
    find_library(FOVEA_${name}_LIBRARY NAMES ${library}
      HINTS ${FOVEA_${name}_INCLUDE_DIR}/.. ${CUDAToolkit_LIBRARY_DIR} PATH_SUFFIXES lib lib64)
    get_filename_component(FOVEA_${name}_FOLDER "${FOVEA_${name}_LIBRARY}" DIRECTORY)
    if(FOVEA_${name}_INCLUDE_DIR)
      set(FOVEA_HAS_${name} ON)
    endif()
  endmacro()

  find_path(FOVEA_CUBLAS_INCLUDE_DIR cublas_v2.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
  if(FOVEA_CUBLAS_INCLUDE_DIR)
    set(FOVEA_HAS_CUBLAS ON)
  endif()
  find_path(FOVEA_NVTX_INCLUDE_DIR nvtx3/nvToolsExt.h HINTS ${CUDAToolkit_INCLUDE_DIRS} NO_DEFAULT_PATH)
  if(FOVEA_CUDNN)
    fovea_find_nvidia(CUDNN cudnn_graph.h libcudnn.so.9)
  endif()
  if(FOVEA_HAS_MPI)
    fovea_find_nvidia(NCCL nccl.h libnccl.so.2)
  endif()
endif()

include(${CMAKE_CURRENT_LIST_DIR}/emulator.cmake)

# A file named NAME.gpu.cu is for a real GPU alone. One named NAME.sm90a.cu has instructions that only
# sm_90 has, and nvcc compiles it only for that card.
function(fovea_add_cuda target)
  set(emulated ${ARGN})
  list(FILTER emulated EXCLUDE REGEX "\\.gpu\\.cu$")
  fovea_add_emulated(${target} ${emulated})
  if(NOT FOVEA_HAS_CUDA)
    return()
  endif()
  set(portable ${ARGN})
  set(hopper ${ARGN})
  list(FILTER portable EXCLUDE REGEX "\\.sm90a\\.cu$")
  list(FILTER hopper INCLUDE REGEX "\\.sm90a\\.cu$")
  # As a flag, because CMake 3.25.1 does not know that nvcc has C++20.
  set_property(SOURCE ${portable} PROPERTY COMPILE_OPTIONS -std=c++20 ${FOVEA_LATER_CARDS})
  target_sources(${target} PRIVATE ${portable})
  if(hopper AND FOVEA_HAS_SM90A)
    add_library(${target}_sm90a OBJECT ${hopper})
    fovea_configure(${target}_sm90a)
    target_link_libraries(${target}_sm90a PRIVATE fovea_tensor)
    set_target_properties(${target}_sm90a PROPERTIES CUDA_ARCHITECTURES OFF)
    target_compile_options(${target}_sm90a PRIVATE
      -std=c++20 -gencode=arch=compute_90a,code=sm_90a -Xptxas=--warn-on-spills)
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_sm90a>)
  endif()
endfunction()
