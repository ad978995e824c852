# A program of its own, as it replaces operator new. clang's TSan runtime does not allow that.
if(NOT (PTSB_SANITIZE MATCHES thread AND CMAKE_CXX_COMPILER_ID MATCHES Clang))
  ptsb_test(nomem ptsb::sideband ptsb::synth)
  target_sources(test_nomem PRIVATE ../code/file_builders.cpp)
endif()
