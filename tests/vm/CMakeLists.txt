# tests/vm/run builds its own programs, with the Makefile. Here the comparer is tested, and all of
# the C++ is held to the project's warnings.
file(GLOB compare_sources CONFIGURE_DEPENDS compare/*.cpp)
list(FILTER compare_sources EXCLUDE REGEX "/main\\.cpp$")
ptsb_test(vm)
target_sources(test_vm PRIVATE ${compare_sources})

file(GLOB plugin_sources CONFIGURE_DEPENDS plugin/*.cpp)
add_library(ptsb_vm_programs OBJECT ${plugin_sources} compare/main.cpp)
target_link_libraries(ptsb_vm_programs PRIVATE ptsb_dep::zydis)
target_compile_options(ptsb_vm_programs PRIVATE -O0)
