fovea_folder_library(fovea_nn)
target_link_libraries(fovea_nn PUBLIC fovea_autograd PRIVATE Boost::headers)
fovea_optimise_lightly(dot.cpp summary.cpp)
