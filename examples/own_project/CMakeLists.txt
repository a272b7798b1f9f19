# A project of your own. It uses an installed Fovea, or with -DFOVEA_GIT=URL builds one.
cmake_minimum_required(VERSION 3.25)
project(own_project LANGUAGES CXX)

if(FOVEA_GIT)
  include(FetchContent)
  FetchContent_Declare(fovea GIT_REPOSITORY ${FOVEA_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(fovea)
else()
  find_package(fovea 0.1 REQUIRED)
endif()

add_executable(fit_own_model fit_own_model.cpp)
target_link_libraries(fit_own_model PRIVATE fovea::fovea)

add_executable(first_model first_model.cpp)
target_link_libraries(first_model PRIVATE fovea::fovea)
