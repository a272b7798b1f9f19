fovea_folder_library(fovea_models)
target_link_libraries(fovea_models
  PUBLIC fovea_nn fovea_data
  PRIVATE nlohmann_json::nlohmann_json pugixml::pugixml)
target_sources(fovea_models PRIVATE onnx/graph_writer.cpp onnx/translator.cpp)
target_include_directories(fovea_models SYSTEM PRIVATE ${FOVEA_PROTOZERO_INCLUDE_DIR})
fovea_optimise_lightly(architectures.cpp foreign_weights.cpp model_file.cpp onnx.cpp onnx/graph_writer.cpp
  onnx/translator.cpp pretrained.cpp resnet.cpp small_cnns.cpp srgan.cpp vgg.cpp vgg_loss.cpp)
fovea_embed_text(fovea_models imagenet_classes.txt imagenet_classes.inc)

file(GLOB shipped CONFIGURE_DEPENDS weights/*.safetensors)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share/fovea)
foreach(weights ${shipped})
  configure_file(${weights} ${PROJECT_BINARY_DIR}/share/fovea/ COPYONLY)
endforeach()
