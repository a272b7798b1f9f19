# Everything that a build needs, for machines without root or apt. See docs/install.md.
name: fovea
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake >=3.25
  - ninja
  - pkg-config
  - git # For libcsv, protozero and stb, which conda-forge lacks and CMake fetches.
  - cli11
  - fmt
  - lcms2
  - libboost-devel
  - libexif
  - libhwy
  - libjpeg-turbo
  - libpng
  - libutf8proc
  - libwebp-base
  - nlohmann_json
  - pugixml
  - zlib
  # For labels in pictures
  - font-ttf-dejavu-sans-mono
  - fribidi
  # For TIFF, HEIC and AVIF
  - libheif
  - libtiff
  # For downloads
  - libarchive
  - libcurl
  - openssl
  # For the tests
  - benchmark
  - doctest
  - time
