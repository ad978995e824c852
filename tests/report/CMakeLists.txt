ptsb_test(report ptsb_report ptsb_pack ptsb_synth)
add_dependencies(test_report ptsb)
target_compile_definitions(test_report PRIVATE PTSB_CXX_COMPILER="${CMAKE_CXX_COMPILER}")
# The symbol tests read their own program.
set_source_files_properties(symbols_test.cpp PROPERTIES COMPILE_OPTIONS -g SKIP_UNITY_BUILD_INCLUSION ON)
