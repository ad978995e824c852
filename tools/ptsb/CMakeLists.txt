ptsb_find_headers(cli11 CLI/CLI.hpp libcli11-dev)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ptsb ${sources})
target_include_directories(ptsb PRIVATE .)
target_compile_definitions(ptsb PRIVATE PTSB_VERSION_TEXT="${PROJECT_VERSION}")
target_link_libraries(ptsb PRIVATE ptsb_recorder ptsb_report ptsb::sideband ptsb::synth ptsb_dep::cli11)
# An installed copy finds its libraries wherever it is moved.
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(ptsb PROPERTIES
  INSTALL_RPATH $ORIGIN/${to_libraries} INSTALL_RPATH_USE_LINK_PATH ON)
# CLI11 takes long to optimize and runs once. Not -O0, though: the linker would give this file's
# copies of std::string's and std::vector's functions to the whole program.
set_source_files_properties(main.cpp PROPERTIES
  COMPILE_OPTIONS $<IF:$<CONFIG:Debug,Sanitize>,-O0,-O1> SKIP_UNITY_BUILD_INCLUSION ON)
