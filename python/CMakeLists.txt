# The package ptsb. It is built in this folder's binary directory, so that is its PYTHONPATH.
set(PTSB_PYTHON_DIR lib/python3/dist-packages CACHE STRING
  "Where the Python package is installed, from the prefix")

# The Debian package is for the system's interpreter, whichever comes first on the PATH.
if(NOT DEFINED Python3_ROOT_DIR AND NOT DEFINED ENV{VIRTUAL_ENV})
  set(Python3_ROOT_DIR /usr)
endif()
find_package(Python3 3.10 QUIET COMPONENTS Interpreter Development.Module GLOBAL)
if(Python3_FOUND)
  set(PYBIND11_NOPYTHON ON)
  find_package(pybind11 2.10 QUIET CONFIG)
endif()
if(NOT pybind11_FOUND)
  return()
endif()

# Only the loops over rows are worth optimizing, and they are free of pybind11.
add_library(ptsb_python_rows OBJECT EXCLUDE_FROM_ALL src/chunk.cpp src/decoder.cpp)
target_link_libraries(ptsb_python_rows PUBLIC ptsb::sideband)

Python3_add_library(ptsb_python MODULE WITH_SOABI src/gil.cpp src/module.cpp src/values.cpp)
target_compile_options(ptsb_python PRIVATE -O0)
target_link_libraries(ptsb_python PRIVATE ptsb_python_rows pybind11::headers)
target_link_options(ptsb_python PRIVATE LINKER:--exclude-libs,ALL)
set(package ${CMAKE_CURRENT_BINARY_DIR}/ptsb)
cmake_path(ABSOLUTE_PATH PTSB_PYTHON_DIR BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX}
  OUTPUT_VARIABLE installed)
file(RELATIVE_PATH to_libraries ${installed}/ptsb ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(ptsb_python PROPERTIES OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY $<1:${package}>
  INSTALL_RPATH $ORIGIN/${to_libraries} INSTALL_RPATH_USE_LINK_PATH ON)

file(GLOB sources CONFIGURE_DEPENDS ptsb/*.py ptsb/*.pyi ptsb/py.typed)
foreach(source ${sources})
  cmake_path(GET source FILENAME name)
  configure_file(${source} ${package}/${name} COPYONLY)
endforeach()

if(PTSB_SANITIZE)
  # An interpreter without the sanitizer cannot load it. The target stays for clang-tidy.
  set_target_properties(ptsb_python PROPERTIES EXCLUDE_FROM_ALL ON)
elseif(PTSB_INSTALL)
  install(TARGETS ptsb_python DESTINATION ${PTSB_PYTHON_DIR}/ptsb)
  install(FILES ${sources} DESTINATION ${PTSB_PYTHON_DIR}/ptsb)
  # For the test of the installed copy.
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/interpreter ${Python3_EXECUTABLE})
endif()
