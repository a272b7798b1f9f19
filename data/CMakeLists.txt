fovea_folder_library(fovea_data)
target_link_libraries(fovea_data
  PUBLIC fovea_kernels
  PRIVATE Boost::headers fovea_csv JPEG::JPEG PkgConfig::fovea_exif PkgConfig::fovea_lcms fovea_stb
    PkgConfig::fovea_utf8proc PkgConfig::fovea_webp PNG::PNG Threads::Threads ZLIB::ZLIB)

target_sources(fovea_data PRIVATE codecs/bmp.cpp codecs/jpeg.cpp codecs/png.cpp codecs/pnm.cpp
  codecs/shared.cpp codecs/stb.cpp codecs/webp.cpp)
set(heif_sources codecs/heif.cpp)
set(tiff_sources codecs/tiff/decode.cpp codecs/tiff/encode.cpp codecs/tiff/file.cpp codecs/tiff/samples.cpp)
foreach(codec heif tiff)
  if(TARGET PkgConfig::fovea_${codec})
    target_sources(fovea_data PRIVATE ${${codec}_sources})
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
