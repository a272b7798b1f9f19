fovea_library(fovea_models)
target_link_libraries(fovea_models
  PUBLIC fovea_nn fovea_data
  PRIVATE nlohmann_json::nlohmann_json pugixml::pugixml ZLIB::ZLIB)
target_include_directories(fovea_models SYSTEM PRIVATE ${FOVEA_PROTOZERO_INCLUDE_DIR})
# These two loop over pixels themselves.
fovea_add_unit(fovea_models pixel_models FILES dog_app/viola_jones.cpp upscalers/upscaler.cpp)
fovea_add_unit(fovea_models models FILES */*.cpp EXCEPT "/(viola_jones|upscaler).cpp" OPTIONS ${FOVEA_LIGHTLY})
fovea_add_unit(fovea_models importers FILES files/pytorch/*.cpp onnx/import/*.cpp OPTIONS ${FOVEA_LIGHTLY})
fovea_embed_text(fovea_models classifiers/imagenet_classes.txt imagenet_classes.inc)

file(GLOB shipped CONFIGURE_DEPENDS weights/*.safetensors)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/fovea)
foreach(weights ${shipped})
  configure_file(${weights} ${PROJECT_BINARY_DIR}/share/fovea/ COPYONLY)
endforeach()
