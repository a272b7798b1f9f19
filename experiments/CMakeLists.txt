fovea_library(fovea_experiments)
fovea_add_unit(fovea_experiments training FILES training/*.cpp scores/*.cpp tasks/*.cpp recipes/*.cpp timing/*.cpp)
fovea_add_unit(fovea_experiments studies FILES report/*.cpp studies/*.cpp)
target_link_libraries(fovea_experiments PUBLIC fovea_models PRIVATE Boost::headers nlohmann_json::nlohmann_json)
target_include_directories(fovea_experiments SYSTEM PRIVATE ${FOVEA_PROTOZERO_INCLUDE_DIR})
# The work is in the kernels, and these files are slow to optimise.
target_compile_options(fovea_experiments PRIVATE $<$<CONFIG:Release>:-O1> $<$<BOOL:${FOVEA_SANITIZE}>:-O0>)
target_compile_definitions(fovea_experiments PRIVATE FOVEA_VERSION="${PROJECT_VERSION}")
fovea_embed_text(fovea_experiments report/page.css page_css.inc)

# What other projects link.
add_library(fovea_all INTERFACE)
add_library(fovea::fovea ALIAS fovea_all)
set_target_properties(fovea_all PROPERTIES EXPORT_NAME fovea)
target_link_libraries(fovea_all INTERFACE fovea_experiments)
add_dependencies(fovea_all fovea_headers)
# As system folders they are searched last, so a project's own headers keep their names.
target_include_directories(fovea_all SYSTEM INTERFACE $<BUILD_INTERFACE:${FOVEA_INCLUDE_DIR}>
  $<BUILD_INTERFACE:${FOVEA_INCLUDE_DIR}/fovea> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_definitions(fovea_all INTERFACE
  $<BUILD_INTERFACE:FOVEA_WEIGHTS_FOLDER="${PROJECT_SOURCE_DIR}/models/weights">
  $<INSTALL_INTERFACE:FOVEA_WEIGHTS_FOLDER="$<INSTALL_PREFIX>/share/fovea">)

# The commands `cuda` and `grade`.
add_library(fovea_course OBJECT EXCLUDE_FROM_ALL)
fovea_configure(fovea_course)
fovea_add_unit(fovea_course course FILES cuda/*.cpp grading/*.cpp EXCEPT /modules.cpp)
target_link_libraries(fovea_course PRIVATE fmt::fmt nlohmann_json::nlohmann_json)
target_compile_options(fovea_course PRIVATE -O0)
target_compile_definitions(fovea_course PRIVATE FOVEA_COMPILER="${CMAKE_CXX_COMPILER}"
  FOVEA_GNU_COMPILER="$<IF:$<CXX_COMPILER_ID:GNU>,${CMAKE_CXX_COMPILER},g++>")

# A program with those two alone, for a student who wants no more. It takes single files of the libraries, and
# the linker drops their functions that would need the rest.
find_package(CLI11 QUIET)
if(TARGET fovea_cuda AND TARGET CLI11::CLI11)
  add_executable(fovea-cuda EXCLUDE_FROM_ALL $<TARGET_OBJECTS:fovea_course> $<TARGET_OBJECTS:fovea_emulator>)
  fovea_configure(fovea-cuda)
  fovea_add_unit(fovea-cuda small_command FILES cli/small/main.cpp cli/commands/cuda.cpp cli/commands/grade.cpp
    cli/options.cpp cli/options_file.cpp cli/output.cpp cli/output_guard.cpp)
  fovea_add_unit(fovea-cuda small_reports FILES report/page.cpp report/svg.cpp report/table.cpp report/warp_picture.cpp
    ../data/support/text.cpp ../kernels/emulator/debugger.cpp)
  target_sources(fovea-cuda PRIVATE ../data/tables/csv.cpp)
  target_include_directories(fovea-cuda SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  target_compile_options(fovea-cuda PRIVATE -O0 -ffunction-sections)
  target_link_options(fovea-cuda PRIVATE LINKER:--gc-sections)
  target_link_libraries(fovea-cuda PRIVATE fovea_tensor fovea_csv Boost::context CLI11::CLI11 nlohmann_json::nlohmann_json
    PkgConfig::fovea_dw PkgConfig::fovea_utf8proc)
  add_dependencies(fovea-cuda fovea_cuda)
endif()

if(FOVEA_BUILD_COMMAND OR FOVEA_BUILD_TESTS)
  add_library(fovea_command OBJECT)
  fovea_add_unit(fovea_command command FILES cli/*.cpp cli/commands/*.cpp cuda/modules.cpp)
  fovea_configure(fovea_command)
  target_link_libraries(fovea_command PRIVATE fovea_experiments Boost::headers CLI11::CLI11 nlohmann_json::nlohmann_json)
  target_compile_definitions(fovea_command PRIVATE FOVEA_VERSION="${PROJECT_VERSION}")
  # Parsing and printing need no speed, and their libraries are slow to optimise.
  target_compile_options(fovea_command PRIVATE -O0)

  # Of the copies of a template, such as std::vector's, the linker keeps the first that it meets. So
  # the optimised engine comes before the command, whose copies would slow down every op.
  add_executable(fovea $<TARGET_OBJECTS:fovea_tensor> $<TARGET_OBJECTS:fovea_autograd> $<TARGET_OBJECTS:fovea_nn>
    $<TARGET_OBJECTS:fovea_command> $<TARGET_OBJECTS:fovea_course>)
  fovea_configure(fovea)
  target_link_libraries(fovea PRIVATE fovea_experiments CLI11::CLI11)
  set_target_properties(fovea PROPERTIES ENABLE_EXPORTS ON) # For the modules of --load.
  foreach(part fovea_cuda fovea_onednn)
    if(TARGET ${part})
      add_dependencies(fovea ${part})
    endif()
  endforeach()
endif()
