ptsb_test(hostile ptsb_test_random)
add_dependencies(test_hostile ptsb)
target_sources(test_hostile PRIVATE ../code/file_builders.cpp)
set(address_limit 2097152)
if(PTSB_SANITIZE)
  set(address_limit unlimited)  # a sanitizer reserves terabytes
endif()
target_compile_definitions(test_hostile PRIVATE PTSB_ADDRESS_LIMIT="${address_limit}")
