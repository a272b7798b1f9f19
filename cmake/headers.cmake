# The headers as other projects see them. In the sources, "data/dataset.h" is looked up on the include
# path, where a project may have a file of that name itself. In these copies it is "../data/dataset.h".

set(FOVEA_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
set(FOVEA_HEADERS "")

function(fovea_copy_header name)
  set(script ${PROJECT_SOURCE_DIR}/cmake/copy_header.cmake)
  set(copy ${FOVEA_INCLUDE_DIR}/fovea/${name})
  add_custom_command(OUTPUT ${copy} DEPENDS ${name} ${script} VERBATIM COMMENT "Copying fovea/${name}"
    COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR}/${name} -DNAME=${name} -DCOPY=${copy} -P ${script})
  set(FOVEA_HEADERS ${FOVEA_HEADERS} ${name} PARENT_SCOPE)
endfunction()

foreach(folder tensor kernels autograd nn data models experiments)
  file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${folder}/*.h ${folder}/*.cuh)
  list(FILTER headers EXCLUDE REGEX "^experiments/(cli|cuda|grading)/|^kernels/toolkit/")
  foreach(header ${headers})
    fovea_copy_header(${header})
  endforeach()
endforeach()
file(CONFIGURE OUTPUT ${FOVEA_INCLUDE_DIR}/fovea/fovea.h CONTENT "#include \"experiments/fovea.h\"\n")

list(TRANSFORM FOVEA_HEADERS PREPEND ${FOVEA_INCLUDE_DIR}/fovea/ OUTPUT_VARIABLE copies)
add_custom_target(fovea_headers ALL DEPENDS ${copies})
