# See docs/testing.md. These need clang and a sanitizer, but are always declared for clang-tidy.
set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)

add_library(ptsb_fuzz_support STATIC support/parts.cpp support/both_walkers.cpp
  support/unpacked.cpp ../flow/decoded.cpp ../support/scratch.cpp ../walk/references.cpp)
target_include_directories(ptsb_fuzz_support PUBLIC ..)
target_compile_definitions(ptsb_fuzz_support PRIVATE PTSB_TOOL="ptsb")
target_link_libraries(ptsb_fuzz_support PUBLIC ptsb_flow ptsb_synth ptsb_dep::zydis
  Boost::unit_test_framework)
# Only the product's own branches should guide the search.
target_compile_options(ptsb_fuzz_support PRIVATE -fno-sanitize=fuzzer-no-link)

add_executable(make_seeds support/make_seeds.cpp ../code/file_builders.cpp)
target_link_libraries(make_seeds PRIVATE ptsb_fuzz_support ptsb_test_random)
add_custom_target(fuzzers DEPENDS make_seeds)

# Each source in this folder is one fuzzer.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  target_link_libraries(fuzz_${name} PRIVATE ptsb_fuzz_support ptsb_plugin ptsb_report ptsb_pack)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  add_dependencies(fuzzers fuzz_${name})
endforeach()
