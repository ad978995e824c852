ptsb_test(report ptsb_report ptsb_pack ptsb_synth)
add_dependencies(test_report ptsb)
# The symbol tests read their own program.
set_source_files_properties(symbols_test.cpp PROPERTIES COMPILE_OPTIONS -g SKIP_UNITY_BUILD_INCLUSION ON)
