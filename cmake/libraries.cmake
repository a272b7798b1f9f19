# The libraries that every Fovea links. The installed package finds them again with this file.
# Each of the two defines the macros, as only the build may stop at a missing library.

fovea_need_package(Boost CONFIG COMPONENTS context)
fovea_need_package(fmt)
fovea_need_package(hwy)
fovea_need_package(JPEG)
fovea_need_package(nlohmann_json)
fovea_need_package(PNG)
fovea_need_package(pugixml)
fovea_need_package(Threads)
fovea_need_package(ZLIB)

fovea_need_package(PkgConfig)
fovea_need_modules(exif libexif)
fovea_need_modules(lcms lcms2)
fovea_need_modules(utf8proc libutf8proc)
fovea_need_modules(webp libwebpdemux libwebp)
