# The settings that all of Fovea's targets share.

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

function(fovea_configure target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  # Before any folders that an enclosing project names. Other projects get the copies of headers.cmake.
  target_include_directories(${target} BEFORE PRIVATE ${PROJECT_SOURCE_DIR})
  target_include_directories(${target} INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/fovea>)
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers>"
    # At -O3, g++ 12 reports overlaps in std::string that are not there (GCC bug 105329).
    "$<$<COMPILE_LANG_AND_ID:CXX,GNU>:-Wno-restrict>")
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES) # In a project that names none.
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O3> -DNDEBUG)
  endif()
  if(FOVEA_SANITIZE)
    target_compile_options(${target} PRIVATE
      "$<$<COMPILE_LANGUAGE:CXX>:-fsanitize=address,undefined;-fno-sanitize-recover=all>")
    target_compile_definitions(${target} PRIVATE FOVEA_SANITIZE)
    target_link_options(${target} PUBLIC -fsanitize=address,undefined)
  endif()
endfunction()

function(fovea_library target)
  add_library(${target} STATIC)
  fovea_configure(${target})
endfunction()

# For code that only sets things up, parses or prints. Full optimisation would just slow the build.
set(FOVEA_LIGHTLY $<$<CONFIG:Release>:-O1>)
# For code that runs once for each op. It needs inlining, but has no loops worth unrolling.
set(FOVEA_MODERATELY $<$<CONFIG:Release>:-O2>)

# The parsers that libFuzzer guides itself by. Counting branches slows code down, so no others do it.
set(FOVEA_FUZZED "/(json|safetensors|shape|cifar|idx|preprocessing|cascade|foreign_weights|timm_config|transformers_config|graph_json|graph_module|files/pytorch/.*|onnx/import/.*)\\.cpp$")

# Writes a file that includes the sources, and gives its path in `result`.
function(fovea_write_unit result name)
  set(text "")
  foreach(source ${ARGN})
    file(RELATIVE_PATH source ${PROJECT_SOURCE_DIR} ${source})
    string(APPEND text "#include \"${source}\"  // NOLINT(bugprone-suspicious-include)\n")
  endforeach()
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/${name} CONTENT "${text}")
  set(${result} ${PROJECT_BINARY_DIR}/${name} PARENT_SCOPE)
endfunction()

# fovea_add_unit(TARGET NAME FILES pattern... [EXCEPT regex] [OPTIONS flag...])
#
# Compiles the files as one translation unit, which is called a unity build. Most of a small file's
# time goes into the standard headers and their templates, and a unit pays for those once. In return,
# the files of a unit must not give one name to two things, even in anonymous namespaces.
function(fovea_add_unit target name)
  cmake_parse_arguments(PARSE_ARGV 2 unit "" EXCEPT "FILES;OPTIONS")
  file(GLOB sources CONFIGURE_DEPENDS ${unit_FILES})
  if(unit_EXCEPT)
    list(FILTER sources EXCLUDE REGEX "${unit_EXCEPT}")
  endif()
  set(alone "")
  if(FOVEA_SANITIZE AND CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
    set(alone ${sources})
    list(FILTER alone INCLUDE REGEX "${FOVEA_FUZZED}")
    list(FILTER sources EXCLUDE REGEX "${FOVEA_FUZZED}")
    set_property(SOURCE ${alone} APPEND PROPERTY COMPILE_OPTIONS -fsanitize=fuzzer-no-link)
  endif()
  if(FOVEA_UNITY)
    fovea_write_unit(sources units/${name}.cpp ${sources})
  endif()
  set_property(SOURCE ${sources} ${alone} APPEND PROPERTY COMPILE_OPTIONS ${unit_OPTIONS})
  target_sources(${target} PRIVATE ${sources} ${alone})
endfunction()

# Makes a text file a string literal for `#include <NAME>`, so that no file need lie beside a program.
function(fovea_embed_text target file name)
  file(READ ${file} text)
  file(CONFIGURE OUTPUT embedded/${name} CONTENT "R\"text(@text@)text\"\n" @ONLY)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()

# The Highway targets to compile for. The rest add build time and serve few machines, or, as SVE
# does, have vectors whose size is unknown to the compiler.
set(FOVEA_HIGHWAY_DEFINITIONS
  "HWY_DISABLED_TARGETS=(~(HWY_AVX3|HWY_AVX2|HWY_SSE4|HWY_NEON|HWY_EMU128|HWY_SCALAR))")
