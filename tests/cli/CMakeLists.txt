ptsb_test(cli ptsb_synth ptsb_stacks ptsb_dep::fmt)
add_dependencies(test_cli ptsb)
target_compile_definitions(test_cli PRIVATE PTSB_C_COMPILER="${CMAKE_C_COMPILER}"
  PTSB_CXX_COMPILER="${CMAKE_CXX_COMPILER}")
