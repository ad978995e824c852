find_package(Boost 1.74 COMPONENTS unit_test_framework)
if(NOT Boost_FOUND)
  message(FATAL_ERROR "ptsb's tests need Boost.Test. On Debian, install libboost-test-dev.")
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(ptsb_test_support STATIC ${support_sources})
target_include_directories(ptsb_test_support PUBLIC .)
target_link_libraries(ptsb_test_support PUBLIC Boost::unit_test_framework)
target_compile_definitions(ptsb_test_support PUBLIC
  PTSB_SOURCE_DIR="${PROJECT_SOURCE_DIR}" PTSB_TOOL="$<TARGET_FILE:ptsb>")
# Test code is large and runs once.
target_compile_options(ptsb_test_support PUBLIC -O0)

# Random programs and stories, for property tests.
file(GLOB random_sources CONFIGURE_DEPENDS support/random/*.cpp)
add_library(ptsb_test_random STATIC EXCLUDE_FROM_ALL ${random_sources})
target_link_libraries(ptsb_test_random PUBLIC ptsb_test_support ptsb_synth)

# ptsb_test(NAME libraries...): the sources in the current folder become the program test_NAME.
function(ptsb_test name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(test_${name} ${sources})
  target_link_libraries(test_${name} PRIVATE ptsb_test_support ${ARGN})
  add_test(NAME ${name} COMMAND test_${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

file(GLOB folders CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(folder ${folders})
  cmake_path(GET folder PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
