# Part of ptsb's build, and also a project of its own against an installed copy.
cmake_minimum_required(VERSION 3.25)
project(ptsb_examples C CXX)
if(PROJECT_IS_TOP_LEVEL)
  find_package(ptsb REQUIRED)
endif()

function(example source library)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE ${library})
endfunction()

example(decode.c ptsb::ipt-sb)
example(plugin.c ptsb::ipt-sb)
example(dump.c ptsb::sideband)
example(follow.c ptsb::sideband)
example(count.cpp ptsb::sideband)
