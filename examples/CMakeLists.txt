# own_kernel is built into the tests, which run it as they do every variant.
add_custom_target(fovea_examples)

function(fovea_example name source library)
  add_executable(${name} ${source})
  fovea_configure(${name})
  target_link_libraries(${name} PRIVATE ${library})
  target_compile_options(${name} PRIVATE -O0)
  add_dependencies(fovea_examples ${name})
  add_test(NAME example_${name} COMMAND ${name})
endfunction()

fovea_example(custom_loop custom_loop.cpp fovea_nn)
fovea_example(own_op own_op.cpp fovea_autograd)
fovea_example(fit_own_model own_project/fit_own_model.cpp fovea::fovea)
set_tests_properties(example_fit_own_model PROPERTIES PASS_REGULAR_EXPRESSION "Validation accuracy [7-9][0-9]\\.")
if(NOT EXISTS /usr/share/datasets/fashion-mnist)
  set_tests_properties(example_fit_own_model PROPERTIES DISABLED ON)
endif()

add_subdirectory(labs)
