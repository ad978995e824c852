file(GLOB_RECURSE sources CONFIGURE_DEPENDS report/*.cpp ../sideband/src/pack/*.cpp)
add_library(ptsb_report STATIC ${sources})
target_include_directories(ptsb_report PUBLIC .)
target_link_libraries(ptsb_report PUBLIC ptsb_stacks)

add_subdirectory(ptsb)
