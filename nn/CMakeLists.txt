fovea_library(fovea_nn)
target_link_libraries(fovea_nn PUBLIC fovea_autograd PRIVATE Boost::headers)
fovea_add_unit(fovea_nn nn FILES */*.cpp OPTIONS ${FOVEA_MODERATELY})
