# The command, the shipped weights, the headers, the libraries and their CMake package; and CPack.
include(CMakePackageConfigHelpers)

if(TARGET fovea)
  set_target_properties(fovea PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS fovea)
  add_dependencies(fovea fovea_headers) # ./run builds only the command, and that must be enough to install.
endif()
install(DIRECTORY models/weights/ DESTINATION share/fovea)
install(DIRECTORY ${FOVEA_TOOLKIT}/include DESTINATION lib/fovea)
install(FILES ${PROJECT_BINARY_DIR}/package/library-compile.txt ${PROJECT_BINARY_DIR}/package/library-link.txt DESTINATION lib/fovea)
install(FILES ${FOVEA_TOOLKIT}/kernel-compile.txt DESTINATION lib/fovea)
if(TARGET fovea_onednn)
  # As plain data, so that a package does not depend on oneDNN. Without it the module just does not load.
  install(FILES $<TARGET_FILE:fovea_onednn> DESTINATION lib/fovea)
endif()
if(TARGET fovea_cuda)
  install(TARGETS fovea_cuda LIBRARY DESTINATION lib/fovea)
  install(FILES ${FOVEA_TOOLKIT}/emulator-link.txt DESTINATION lib/fovea)
endif()
install(FILES CHANGELOG.md LICENSE README.md TYPE DOC)
install(DIRECTORY docs TYPE DOC)

foreach(header fovea.h ${FOVEA_HEADERS})
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${FOVEA_INCLUDE_DIR}/fovea/${header} DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/fovea/${folder})
endforeach()
install(TARGETS fovea_all fovea_experiments fovea_models fovea_data fovea_nn fovea_autograd fovea_kernels
  fovea_kernel_archive fovea_tensor fovea_csv fovea_stb EXPORT fovea-targets)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/fovea)
install(EXPORT fovea-targets NAMESPACE fovea:: DESTINATION ${package_folder})
if(FOVEA_HAS_MPI)
  string(APPEND FOVEA_FIND_AGAIN "fovea_need_files(${MPI_CXX_LIBRARIES})\n")
endif()
string(REPLACE ";" " " FOVEA_FIND_AGAIN "${FOVEA_FIND_AGAIN}")
configure_file(cmake/fovea-config.cmake.in package/fovea-config.cmake @ONLY)
write_basic_package_version_file(package/fovea-config-version.cmake COMPATIBILITY SameMinorVersion)
configure_package_config_file(cmake/fovea-cuda-config.cmake.in package/fovea-cuda-config.cmake
  INSTALL_DESTINATION ${package_folder}-cuda PATH_VARS CMAKE_INSTALL_BINDIR)
install(FILES ${PROJECT_BINARY_DIR}/package/fovea-cuda-config.cmake DESTINATION ${package_folder}-cuda)
install(FILES cmake/emulator.cmake cmake/libraries.cmake ${PROJECT_BINARY_DIR}/package/fovea-config.cmake
  ${PROJECT_BINARY_DIR}/package/fovea-config-version.cmake DESTINATION ${package_folder})

set(CPACK_GENERATOR TGZ)
find_program(FOVEA_DPKG_SHLIBDEPS dpkg-shlibdeps)
if(FOVEA_DPKG_SHLIBDEPS AND NOT FOVEA_IN_CONDA)
  list(APPEND CPACK_GENERATOR DEB)
endif()
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Fovea project")
set(CPACK_PACKAGE_DESCRIPTION "The fovea command, and a C++20 library with its own CPU and CUDA kernels.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "ca-certificates, fonts-dejavu-core, opencv-data")
# What a program that links the library needs.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS g++ pkgconf libarchive-dev libboost-context-dev libcsv-dev
  "libcurl4-openssl-dev | libcurl-dev" libdw-dev libexif-dev libfmt-dev libfribidi-dev libheif-dev libhwy-dev libjpeg-dev
  liblcms2-dev libpng-dev libpugixml-dev libssl-dev libstb-dev libtiff-dev libutf8proc-dev libwebp-dev nlohmann-json3-dev
  zlib1g-dev)
# Where libheif has its decoders built in, there are no such packages, and apt passes over them.
list(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS libheif-plugin-libde265 libheif-plugin-dav1d)
if(FOVEA_HAS_MPI)
  list(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS libopenmpi-dev)
endif()
list(JOIN CPACK_DEBIAN_PACKAGE_RECOMMENDS ", " CPACK_DEBIAN_PACKAGE_RECOMMENDS)
include(CPack)
