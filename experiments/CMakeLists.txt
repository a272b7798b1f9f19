fovea_folder_library(fovea_experiments)
target_link_libraries(fovea_experiments PUBLIC fovea_models PRIVATE nlohmann_json::nlohmann_json)

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.cpp)
add_executable(fovea ${command_sources})
fovea_configure(fovea)
target_link_libraries(fovea PRIVATE fovea_experiments Boost::headers CLI11::CLI11 nlohmann_json::nlohmann_json)
target_compile_definitions(fovea PRIVATE FOVEA_VERSION="${PROJECT_VERSION}")
# Parsing and printing need no speed, and their libraries are slow to optimise.
target_compile_options(fovea PRIVATE $<$<CONFIG:Release>:-O1>)
install(TARGETS fovea)
