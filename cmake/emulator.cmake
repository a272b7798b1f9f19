# Functions for CUDA in the emulator. Fovea uses them itself, and its package gives them to others.

function(fovea_emulator_flags result)
  # These make the compiler report every memory access to kernels/emulator/hooks.cpp, each vector access
  # whole. A sanitizer build cannot have that as well.
  set(flags -O2 -fno-strict-aliasing -Wno-unknown-pragmas -DFOVEA_HAS_HOOKS=true)
  if(NOT FOVEA_SANITIZE)
    list(APPEND flags -fsanitize=thread -g1) # The line tables are for `inspect` and faults.
    if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
      list(APPEND flags -fno-tree-sra -fno-ipa-sra -fno-tree-vectorize
        -fno-tree-loop-distribute-patterns --param=tsan-instrument-func-entry-exit=0)
    else()
      list(APPEND flags -fno-vectorize -fno-slp-vectorize -Wno-pass-failed -gdwarf-aranges
        -fno-sanitize-thread-func-entry-exit -mllvm=-tsan-instrument-read-before-write)
    endif()
  endif()
  set(${result} ${flags} PARENT_SCOPE)
endfunction()

# fovea_add_emulated(TARGET FILE...) adds kernels that are launched with kernels/cuda/launch.cuh.
function(fovea_add_emulated target)
  fovea_emulator_flags(flags)
  # Each goes through a .cpp file that includes it, since nvcc may compile the same file too.
  foreach(source ${ARGN})
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR} ${source})
    string(REPLACE "../" "up/" name ${name})
    set(wrapper ${PROJECT_BINARY_DIR}/emulated/${name}.cpp)
    cmake_path(GET wrapper PARENT_PATH folder)
    file(RELATIVE_PATH included ${folder} ${source})
    file(CONFIGURE OUTPUT ${wrapper} CONTENT "#include \"${included}\"  // NOLINT(bugprone-suspicious-include)\n")
    set_property(SOURCE ${wrapper} PROPERTY COMPILE_OPTIONS ${flags})
    if(FOVEA_DEBUG_KERNELS AND source MATCHES "${FOVEA_DEBUG_KERNELS}")
      set_property(SOURCE ${wrapper} APPEND PROPERTY COMPILE_OPTIONS -O0 -g)
    endif()
    target_sources(${target} PRIVATE ${wrapper})
  endforeach()
endfunction()

# fovea_add_cuda_program(NAME FILE... [OPTIONS word...]) makes a program of ordinary CUDA that checks itself as
# it runs. The options go to `fovea cuda`, as do the target's include directories and definitions.
function(fovea_add_cuda_program name)
  cmake_parse_arguments(PARSE_ARGV 1 program "" "" OPTIONS)
  get_property(command GLOBAL PROPERTY FOVEA_CUDA_COMMAND)
  get_property(link_flags GLOBAL PROPERTY FOVEA_CUDA_LINK_FLAGS)
  if(NOT link_flags)
    message(FATAL_ERROR "This Fovea cannot run CUDA programs: that needs Linux and libdw, and no sanitizer")
  endif()
  add_executable(${name})
  set_target_properties(${name} PROPERTIES LINKER_LANGUAGE CXX)
  target_link_libraries(${name} PRIVATE ${link_flags})
  set(folders "$<TARGET_PROPERTY:${name},INCLUDE_DIRECTORIES>")
  set(macros "$<TARGET_PROPERTY:${name},COMPILE_DEFINITIONS>")
  foreach(source ${program_UNPARSED_ARGUMENTS})
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    file(RELATIVE_PATH object ${CMAKE_CURRENT_SOURCE_DIR} ${source})
    string(REPLACE "../" "up/" object ${object})
    set(object ${CMAKE_CURRENT_BINARY_DIR}/${name}.emulated/${object}.o)
    add_custom_command(OUTPUT ${object} DEPENDS ${source} ${command} DEPFILE ${object}.d VERBATIM COMMAND_EXPAND_LISTS
      WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
      COMMAND ${command} cuda ${source} --object ${object} ${program_OPTIONS}
        "$<$<BOOL:${folders}>:-I$<JOIN:${folders},;-I>>" "$<$<BOOL:${macros}>:-D$<JOIN:${macros},;-D>>")
    target_sources(${name} PRIVATE ${object})
  endforeach()
endfunction()
