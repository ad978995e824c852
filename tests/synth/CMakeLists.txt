ptsb_test(synth ptsb_test_random)

# The example in the manual is a test too.
set(page ${PROJECT_SOURCE_DIR}/docs/synth.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${page})
file(READ ${page} text)
string(REGEX MATCH "```cpp\n([^`]*)```" block "${text}")
file(CONFIGURE OUTPUT manual_example.cpp CONTENT "${CMAKE_MATCH_1}" @ONLY)
target_sources(test_synth PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/manual_example.cpp)

# What `ptsb synth` records. Every instruction costs a trip through the kernel, so most tests use
# the static one, and neither has a sanitizer's start-up.
find_package(Threads REQUIRED)
foreach(linkage static dynamic)
  add_executable(subject_${linkage} subject/subject.c)
  set_target_properties(subject_${linkage} PROPERTIES
    COMPILE_OPTIONS "-O1;-fno-sanitize=all" LINK_OPTIONS -fno-sanitize=all)
  target_link_libraries(subject_${linkage} PRIVATE Threads::Threads)
  add_dependencies(test_synth subject_${linkage})
endforeach()
target_link_options(subject_static PRIVATE -static)
add_dependencies(test_synth ptsb)
target_compile_definitions(test_synth PRIVATE
  STATIC_SUBJECT="$<TARGET_FILE:subject_static>" DYNAMIC_SUBJECT="$<TARGET_FILE:subject_dynamic>")
