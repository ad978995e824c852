ptsb_test(walk ptsb_report ptsb_stacks ptsb_pack ptsb_synth)
target_sources(test_walk PRIVATE ../flow/decoded.cpp)
