add_executable(fovea_bench kernel_bench.cpp)
fovea_configure(fovea_bench)
target_link_libraries(fovea_bench PRIVATE fovea_experiments benchmark::benchmark)
