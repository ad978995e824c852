ptsb_test(recorder ptsb_recorder)
add_dependencies(test_recorder ptsb)
