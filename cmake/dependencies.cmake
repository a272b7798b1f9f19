find_package(Boost REQUIRED CONFIG COMPONENTS context)
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(pugixml REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(exif REQUIRED IMPORTED_TARGET libexif)
pkg_check_modules(stb REQUIRED IMPORTED_TARGET stb)

# libcsv describes itself neither to CMake nor to pkg-config.
find_library(FOVEA_CSV_LIBRARY csv REQUIRED)
find_path(FOVEA_CSV_INCLUDE_DIR csv.h REQUIRED)
add_library(Csv::csv UNKNOWN IMPORTED)
set_target_properties(Csv::csv PROPERTIES
  IMPORTED_LOCATION ${FOVEA_CSV_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${FOVEA_CSV_INCLUDE_DIR})

set(FOVEA_HAS_DOWNLOADS OFF)
if(FOVEA_DOWNLOADS)
  pkg_check_modules(downloads IMPORTED_TARGET libcurl libarchive libcrypto)
  set(FOVEA_HAS_DOWNLOADS ${downloads_FOUND})
endif()

if(FOVEA_BUILD_TESTS)
  find_package(benchmark REQUIRED)
  find_package(doctest REQUIRED)
endif()
