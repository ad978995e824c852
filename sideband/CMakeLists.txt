ptsb_component(ptsb_model FOLDERS src/model USES ptsb_pevent)
ptsb_component(ptsb_plugin FOLDERS src/plugin USES ptsb_model LINKS ptsb_dep::ipt)
ptsb_component(ptsb_code FOLDERS src/code USES ptsb_model
  LINKS ptsb_dep::dw ptsb_dep::elf ptsb_dep::fmt ptsb_dep::boost ptsb_dep::debuginfod)
ptsb_component(ptsb_flow
  FOLDERS src/timeline src/packets src/recording src/perf src/walk src/place src/deliver USES ptsb_code
  LINKS ptsb_dep::ipt Threads::Threads)
# As one unit it would take longer than all the rest, so each stage is a unit of its own.
set_target_properties(ptsb_flow_objects PROPERTIES UNITY_BUILD_MODE GROUP)
foreach(folder timeline packets recording perf walk place deliver)
  file(GLOB sources src/${folder}/*.cpp)
  string(REGEX REPLACE "timeline|recording|perf" opening stage ${folder})
  set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${stage})
endforeach()
# In a large unit g++ inlines less into these loops, which costs a tenth of their speed.
set_source_files_properties(src/walk/graph_walker.cpp src/walk/libipt_walker.cpp
  src/walk/superblock_walker.cpp src/walk/packet_window.cpp
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
# A short segment passes through many small functions. Inlining more of them saves a tenth of its cost.
target_compile_options(ptsb_flow_objects PRIVATE
  $<$<CXX_COMPILER_ID:GNU>:-finline-limit=400 --param=inline-unit-growth=150>)
ptsb_component(ptsb_stacks FOLDERS src/symbols src/stacks src/profile USES ptsb_flow
  LINKS ptsb_dep::boost ptsb_dep::dw ptsb_dep::iberty ptsb_dep::z ptsb_dep::zstd ptsb_dep::lzma)
ptsb_component(ptsb_pack FOLDERS src/pack USES ptsb_stacks)
ptsb_component(ptsb_c FOLDERS src/c USES ptsb_stacks ptsb_plugin)
ptsb_component(ptsb_synth FOLDERS src/synth USES ptsb_pevent
  LINKS ptsb_dep::ipt ptsb_dep::zydis ptsb_dep::dw ptsb_dep::elf)

# Its version is that of the interface it stands in for.
ptsb_library(ipt-sb FILE ipt-sb VERSION 2.1.0 C_ONLY
  DESCRIPTION "Follows sideband beside an Intel PT decoder"
  HOLDS ptsb_plugin ptsb_model BORROWS ptsb_support
  USES pevent C_PREFIXES pt_sb_ ptsb_)
ptsb_library(sideband FILE ptsb
  DESCRIPTION "Reconstructs the instruction flow of Intel PT recordings"
  HOLDS ptsb_code ptsb_flow ptsb_stacks ptsb_pack ptsb_c BORROWS ptsb_model ptsb_support
  USES ipt-sb pevent LINKS dw elf iberty fmt z zstd lzma C_PREFIXES ptsb_ NAMESPACE ptsb)
ptsb_library(synth FILE ptsb-synth
  DESCRIPTION "Builds synthetic Intel PT recordings"
  HOLDS ptsb_synth BORROWS ptsb_support
  USES pevent LINKS dw elf zydis NAMESPACE ptsb)
