ptsb_test(synth ptsb_test_random)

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
