# Copies SOURCE, whose path in the tree is NAME, to COPY, with its includes relative to its own folder.
cmake_minimum_required(VERSION 3.25)

cmake_path(GET NAME PARENT_PATH folder)
string(REGEX REPLACE "[^/]+" ".." root ${folder})
file(READ ${SOURCE} text)
string(REPLACE "#include \"" "#include \"${root}/" text "${text}")
file(WRITE ${COPY} "${text}")
