ptsb_test(builder ptsb_c ptsb_test_random)
target_sources(test_builder PRIVATE ../flow/decoded.cpp)
