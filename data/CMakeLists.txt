fovea_folder_library(fovea_data)
target_link_libraries(fovea_data
  PUBLIC fovea_kernels
  PRIVATE Boost::headers fovea_csv JPEG::JPEG PkgConfig::fovea_exif fovea_stb PkgConfig::fovea_utf8proc PkgConfig::fovea_webp
    PNG::PNG Threads::Threads ZLIB::ZLIB)

target_sources(fovea_data PRIVATE codecs/jpeg.cpp codecs/png.cpp codecs/pnm.cpp
  codecs/shared.cpp codecs/stb.cpp codecs/webp.cpp)
foreach(codec heif tiff)
  if(TARGET PkgConfig::fovea_${codec})
    target_sources(fovea_data PRIVATE codecs/${codec}.cpp)
    target_link_libraries(fovea_data PRIVATE PkgConfig::fovea_${codec})
  else()
    target_sources(fovea_data PRIVATE codecs/${codec}_absent.cpp)
  endif()
endforeach()

if(FOVEA_HAS_DOWNLOADS)
  target_sources(fovea_data PRIVATE network/client.cpp network/download.cpp network/http.cpp network/unpack.cpp)
  target_link_libraries(fovea_data PRIVATE PkgConfig::fovea_downloads)
else()
  target_sources(fovea_data PRIVATE network/absent.cpp)
endif()
