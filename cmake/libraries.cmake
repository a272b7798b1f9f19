# The libraries that every Fovea links. The installed package finds them again with this file.

find_package(Boost REQUIRED CONFIG COMPONENTS context)
find_package(fmt REQUIRED)
find_package(hwy REQUIRED)
find_package(JPEG REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(PNG REQUIRED)
find_package(pugixml REQUIRED)
find_package(Threads REQUIRED)
find_package(ZLIB REQUIRED)

find_package(PkgConfig REQUIRED)
pkg_check_modules(fovea_exif REQUIRED IMPORTED_TARGET libexif)
pkg_check_modules(fovea_lcms REQUIRED IMPORTED_TARGET lcms2)
pkg_check_modules(fovea_utf8proc REQUIRED IMPORTED_TARGET libutf8proc)
pkg_check_modules(fovea_webp REQUIRED IMPORTED_TARGET libwebpdemux libwebp)
