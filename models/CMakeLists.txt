fovea_folder_library(fovea_models)
target_link_libraries(fovea_models
  PUBLIC fovea_nn fovea_data
  PRIVATE nlohmann_json::nlohmann_json pugixml::pugixml)

# The class names become a string literal, so that the program needs no file beside it.
file(READ imagenet_classes.txt imagenet_classes)
file(CONFIGURE OUTPUT imagenet_classes.inc CONTENT "R\"list(@imagenet_classes@)list\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS imagenet_classes.txt)
target_include_directories(fovea_models SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
