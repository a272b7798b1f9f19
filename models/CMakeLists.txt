fovea_folder_library(fovea_models)
target_link_libraries(fovea_models
  PUBLIC fovea_nn fovea_data
  PRIVATE nlohmann_json::nlohmann_json pugixml::pugixml)
fovea_embed_text(fovea_models imagenet_classes.txt imagenet_classes.inc)

file(GLOB shipped CONFIGURE_DEPENDS weights/*.safetensors)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/fovea)
foreach(weights ${shipped})
  configure_file(${weights} ${PROJECT_BINARY_DIR}/share/fovea/ COPYONLY)
endforeach()
install(FILES ${shipped} DESTINATION share/fovea)
