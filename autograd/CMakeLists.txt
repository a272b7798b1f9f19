fovea_library(fovea_autograd)
target_link_libraries(fovea_autograd PUBLIC fovea_kernels)
fovea_add_unit(fovea_autograd autograd FILES *.cpp */*.cpp OPTIONS ${FOVEA_MODERATELY})
