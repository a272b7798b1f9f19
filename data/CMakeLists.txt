fovea_library(fovea_data)
target_link_libraries(fovea_data
  PUBLIC fovea_kernels
  PRIVATE Boost::headers fovea_csv JPEG::JPEG PkgConfig::fovea_exif PkgConfig::fovea_lcms fovea_stb
    PkgConfig::fovea_utf8proc PkgConfig::fovea_webp PNG::PNG Threads::Threads ZLIB::ZLIB)

# Each optional library has its files and a stub, and one of the two is left out.
set(unused "")
foreach(library fribidi heif tiff)
  if(TARGET PkgConfig::fovea_${library})
    target_link_libraries(fovea_data PRIVATE PkgConfig::fovea_${library})
    list(APPEND unused /${library}_absent.cpp)
  else()
    list(APPEND unused "/(images|codecs)/${library}[./]")
  endif()
endforeach()
if(FOVEA_HAS_DOWNLOADS)
  target_link_libraries(fovea_data PRIVATE PkgConfig::fovea_downloads)
  list(APPEND unused /network/absent.cpp)
else()
  list(APPEND unused "/network/(client|download|http|unpack).cpp")
endif()
list(JOIN unused "|" unused)

fovea_add_unit(fovea_data images EXCEPT ${unused}
  FILES images/*.cpp images/codecs/*.cpp images/codecs/tiff/*.cpp loading/*.cpp sets/copies.cpp sets/signature.cpp)
fovea_add_unit(fovea_data data_sets EXCEPT "${unused}|/sets/(copies|signature).cpp" OPTIONS ${FOVEA_LIGHTLY}
  FILES sets/*.cpp tables/*.cpp network/*.cpp support/*.cpp)
