# libcsv, protozero and stb, which conda-forge lacks. Each is the system's if it is there, and else
# is fetched at a fixed version. FETCHCONTENT_SOURCE_DIR_<NAME> names a local folder instead.
include(FetchContent)

FetchContent_Declare(libcsv
  GIT_REPOSITORY https://github.com/rgamble/libcsv.git
  GIT_TAG b1d5212831842ee5869d99bc208a21837e4037d5
  SOURCE_SUBDIR no-cmake)
FetchContent_Declare(protozero
  URL https://github.com/mapbox/protozero/archive/refs/tags/v1.7.1.tar.gz
  URL_HASH SHA256=27e0017d5b3ba06d646a3ec6391d5ccc8500db821be480aefd2e4ddc3de5ff99
  SOURCE_SUBDIR no-cmake)
FetchContent_Declare(stb
  GIT_REPOSITORY https://github.com/nothings/stb.git
  GIT_TAG 8b5f1f37b5b75829fc72d38e7b5d4bcbf8a26d55
  SOURCE_SUBDIR no-cmake)

if(NOT FOVEA_IN_CONDA)
  find_library(FOVEA_CSV_LIBRARY csv)
  find_path(FOVEA_CSV_INCLUDE_DIR csv.h)
  find_path(FOVEA_PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
  if(NOT FETCHCONTENT_SOURCE_DIR_STB)
    fovea_find_optional(stb stb)
  endif()
endif()

if(FOVEA_CSV_LIBRARY AND FOVEA_CSV_INCLUDE_DIR AND NOT FETCHCONTENT_SOURCE_DIR_LIBCSV)
  add_library(fovea_csv INTERFACE)
  target_link_libraries(fovea_csv INTERFACE ${FOVEA_CSV_LIBRARY})
  string(APPEND FOVEA_FIND_AGAIN "fovea_need_files(\"${FOVEA_CSV_LIBRARY}\")\n")
  target_include_directories(fovea_csv SYSTEM INTERFACE $<BUILD_INTERFACE:${FOVEA_CSV_INCLUDE_DIR}>)
else()
  FetchContent_MakeAvailable(libcsv)
  enable_language(C)
  add_library(fovea_csv STATIC ${libcsv_SOURCE_DIR}/libcsv.c)
  target_include_directories(fovea_csv SYSTEM PUBLIC $<BUILD_INTERFACE:${libcsv_SOURCE_DIR}>)
endif()

if(NOT FOVEA_PROTOZERO_INCLUDE_DIR OR FETCHCONTENT_SOURCE_DIR_PROTOZERO)
  FetchContent_MakeAvailable(protozero)
  set(FOVEA_PROTOZERO_INCLUDE_DIR ${protozero_SOURCE_DIR}/include)
endif()

if(TARGET PkgConfig::fovea_stb)
  add_library(fovea_stb INTERFACE)
  target_link_libraries(fovea_stb INTERFACE PkgConfig::fovea_stb)
else()
  FetchContent_MakeAvailable(stb)
  file(CONFIGURE OUTPUT stb.cpp CONTENT [[
#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_TRUETYPE_IMPLEMENTATION
#include <stb_image.h>
#include <stb_image_write.h>
#include <stb_truetype.h>
]])
  add_library(fovea_stb STATIC ${PROJECT_BINARY_DIR}/stb.cpp)
  target_include_directories(fovea_stb SYSTEM PUBLIC $<BUILD_INTERFACE:${stb_SOURCE_DIR}>)
endif()
