ptsb_component(ptsb_support FOLDERS src/support)
ptsb_component(ptsb_pevent
  FOLDERS src/record src/sample src/time src/file src/tracefs src/simpleperf src/c
  USES ptsb_support
  LINKS ptsb_dep::zstd)
