# The command is an ordinary client: sideband/src is on no include path here. It does use private
# helpers of pevent, which the shared library hides, and so it links their archive.

# Text, JSON and export formats. Whoever links them also links the libraries that they call.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS report/*.cpp)
add_library(ptsb_report STATIC ${sources})
target_include_directories(ptsb_report PUBLIC .)
target_link_libraries(ptsb_report PUBLIC ptsb_pevent ptsb_dep::fmt ptsb_dep::ipt ptsb_dep::zydis
  PRIVATE ptsb_dep::boost)

# Runs perf, for `ptsb record`.
file(GLOB sources CONFIGURE_DEPENDS recorder/*.cpp)
add_library(ptsb_recorder STATIC ${sources})
target_include_directories(ptsb_recorder PUBLIC .)
target_link_libraries(ptsb_recorder PUBLIC ptsb_pevent ptsb_dep::fmt)

add_subdirectory(ptsb)
