fovea_folder_library(fovea_data)
target_link_libraries(fovea_data
  PUBLIC fovea_kernels
  PRIVATE Boost::headers Csv::csv PkgConfig::exif PkgConfig::stb PNG::PNG Threads::Threads ZLIB::ZLIB)

if(FOVEA_HAS_DOWNLOADS)
  target_sources(fovea_data PRIVATE network/download.cpp network/http.cpp network/unpack.cpp)
  target_link_libraries(fovea_data PRIVATE PkgConfig::downloads)
else()
  target_sources(fovea_data PRIVATE network/absent.cpp)
endif()
