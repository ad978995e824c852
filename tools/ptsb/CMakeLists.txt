find_package(CLI11 CONFIG REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_executable(ptsb ${sources})
target_include_directories(ptsb PRIVATE .)
target_compile_definitions(ptsb PRIVATE PTSB_VERSION="${PROJECT_VERSION}")
target_link_libraries(ptsb PRIVATE ptsb_report ptsb_c ptsb_synth ptsb_dep::fmt CLI11::CLI11)
# CLI11 takes long to optimize and runs once.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0 SKIP_UNITY_BUILD_INCLUSION ON)
