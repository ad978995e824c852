ptsb_component(ptsb_support FOLDERS src/support LINKS ptsb_dep::rapidjson)
ptsb_component(ptsb_pevent
  FOLDERS src/record src/time src/file src/tracefs src/print src/c
  USES ptsb_support
  LINKS ptsb_dep::zstd)

# pevent.h takes its error codes and two structs from libipt-sb.h. Neither library is linked.
foreach(target ptsb_pevent ptsb_pevent_objects)
  target_include_directories(${target} PUBLIC
    ${PROJECT_SOURCE_DIR}/sideband/include ${PTSB_ipt_INCLUDE_DIR})
endforeach()

ptsb_library(pevent FILE pevent
  DESCRIPTION "Reads and writes Linux perf records and files"
  HOLDS ptsb_pevent ptsb_support LINKS zstd C_PREFIXES pev_ NAMESPACE pevent)
