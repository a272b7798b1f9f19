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

# A library of every .cpp file in the current folder.
function(fovea_folder_library target)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_library(${target} STATIC ${sources})
  fovea_configure(${target})
endfunction()

# For files that only set things up, parse or print. Full optimisation would just slow the build.
function(fovea_optimise_lightly)
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_OPTIONS $<$<CONFIG:Release>:-O1>)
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
