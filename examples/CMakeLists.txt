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
fovea_example(first_model own_project/first_model.cpp fovea::fovea)
set_tests_properties(example_first_model PROPERTIES PASS_REGULAR_EXPRESSION "Accuracy [7-9][0-9]\\.")
fovea_example(own_task own_task.cpp fovea::fovea)
set_tests_properties(example_own_task PROPERTIES PASS_REGULAR_EXPRESSION "Squared error 0\\.0[01]")

# These two would otherwise find their last runs finished, and train nothing.
add_test(NAME examples_start_afresh COMMAND ${CMAKE_COMMAND} -E rm -rf runs)
set_tests_properties(examples_start_afresh PROPERTIES FIXTURES_SETUP no_runs)
set_tests_properties(example_first_model example_own_task PROPERTIES FIXTURES_REQUIRED no_runs)
if(NOT EXISTS /usr/share/datasets/fashion-mnist)
  set_tests_properties(example_fit_own_model example_first_model example_own_task PROPERTIES DISABLED ON)
endif()
