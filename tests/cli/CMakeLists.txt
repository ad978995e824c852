ptsb_test(cli ptsb_synth)
add_dependencies(test_cli ptsb)
target_compile_definitions(test_cli PRIVATE PTSB_C_COMPILER="${CMAKE_C_COMPILER}"
  PTSB_CXX_COMPILER="${CMAKE_CXX_COMPILER}")
