ptsb_component(ptsb_model FOLDERS src/model USES ptsb_pevent)
ptsb_component(ptsb_plugin FOLDERS src/plugin USES ptsb_model LINKS ptsb_dep::ipt)
ptsb_component(ptsb_code FOLDERS src/code USES ptsb_model LINKS ptsb_dep::elf ptsb_dep::fmt)
ptsb_component(ptsb_flow FOLDERS src/flow USES ptsb_code
  LINKS ptsb_dep::ipt ptsb_dep::zydis Threads::Threads)
ptsb_component(ptsb_report FOLDERS src/report USES ptsb_flow LINKS ptsb_dep::dw)
ptsb_component(ptsb_c FOLDERS src/c USES ptsb_flow ptsb_plugin)
ptsb_component(ptsb_synth FOLDERS src/synth USES ptsb_pevent LINKS ptsb_dep::ipt ptsb_dep::zydis)
