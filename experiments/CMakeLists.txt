fovea_library(fovea_experiments)
fovea_add_unit(fovea_experiments training FILES training/*.cpp scores/*.cpp tasks/*.cpp recipes/*.cpp timing/*.cpp)
fovea_add_unit(fovea_experiments studies FILES report/*.cpp studies/*.cpp)
target_link_libraries(fovea_experiments PUBLIC fovea_models PRIVATE Boost::headers nlohmann_json::nlohmann_json)
target_include_directories(fovea_experiments SYSTEM PRIVATE ${FOVEA_PROTOZERO_INCLUDE_DIR})
# The work is in the kernels, and these files are slow to optimise.
target_compile_options(fovea_experiments PRIVATE $<$<CONFIG:Release>:-O1> $<$<BOOL:${FOVEA_SANITIZE}>:-O0>)
target_compile_definitions(fovea_experiments PRIVATE FOVEA_VERSION="${PROJECT_VERSION}")
fovea_embed_text(fovea_experiments report/page.css page_css.inc)

# What other projects link.
add_library(fovea_all INTERFACE)
add_library(fovea::fovea ALIAS fovea_all)
set_target_properties(fovea_all PROPERTIES EXPORT_NAME fovea)
target_link_libraries(fovea_all INTERFACE fovea_experiments)
add_dependencies(fovea_all fovea_headers)
# As system folders they are searched last, so a project's own headers keep their names.
target_include_directories(fovea_all SYSTEM INTERFACE $<BUILD_INTERFACE:${FOVEA_INCLUDE_DIR}>
  $<BUILD_INTERFACE:${FOVEA_INCLUDE_DIR}/fovea> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(fovea_all INTERFACE
  $<BUILD_INTERFACE:FOVEA_WEIGHTS_FOLDER="${PROJECT_SOURCE_DIR}/models/weights">
  $<INSTALL_INTERFACE:FOVEA_WEIGHTS_FOLDER="$<INSTALL_PREFIX>/share/fovea">)

if(FOVEA_BUILD_COMMAND OR FOVEA_BUILD_TESTS)
  add_library(fovea_command OBJECT)
  fovea_add_unit(fovea_command command FILES cli/*.cpp cli/commands/*.cpp)
  fovea_configure(fovea_command)
  target_link_libraries(fovea_command PRIVATE fovea_experiments Boost::headers CLI11::CLI11 nlohmann_json::nlohmann_json)
  target_compile_definitions(fovea_command PRIVATE FOVEA_VERSION="${PROJECT_VERSION}")
  # Parsing and printing need no speed, and their libraries are slow to optimise.
  target_compile_options(fovea_command PRIVATE -O0)

  # Of the copies of a template, such as std::vector's, the linker keeps the first that it meets. So
  # the optimised engine comes before the command, whose copies would slow down every op.
  add_executable(fovea $<TARGET_OBJECTS:fovea_tensor> $<TARGET_OBJECTS:fovea_autograd> $<TARGET_OBJECTS:fovea_nn>
    $<TARGET_OBJECTS:fovea_command>)
  fovea_configure(fovea)
  target_link_libraries(fovea PRIVATE fovea_experiments CLI11::CLI11)
endif()
