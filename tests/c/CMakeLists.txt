ptsb_test(c ptsb_c ptsb_test_random ptsb_dep::fmt)
target_sources(test_c PRIVATE ../code/file_builders.cpp)

add_executable(c_layouts layouts.c signatures.c)
target_link_libraries(c_layouts PRIVATE ptsb::ipt-sb)
target_compile_options(c_layouts PRIVATE -pedantic-errors)
set_target_properties(c_layouts PROPERTIES C_EXTENSIONS OFF)

add_dependencies(test_c ptsb c_layouts ptsb_lib_synth
  example_count example_decode example_dump example_follow example_own_sideband
  example_plugin example_stacks)
target_compile_definitions(test_c PRIVATE
  PTSB_PROGRAMS="$<TARGET_FILE_DIR:c_layouts>"
  PTSB_LIBRARIES="$<TARGET_FILE_DIR:ptsb::ipt-sb>"
  PTSB_SOVERSION="${PTSB_SOVERSION}"
  PTSB_SHARED=$<BOOL:${BUILD_SHARED_LIBS}>)
