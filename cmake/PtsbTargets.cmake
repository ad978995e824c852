# ptsb_component(NAME FOLDERS ... [USES components...] [LINKS libraries...])
#
# Compiles every source below FOLDERS once, as NAME_objects. The installed libraries are made of
# those objects. Tests link the archive NAME, which also shows private symbols.
function(ptsb_component name)
  cmake_parse_arguments(arg "" "" "FOLDERS;USES;LINKS" ${ARGN})
  list(TRANSFORM arg_FOLDERS APPEND /*.cpp)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${arg_FOLDERS})
  add_library(${name}_objects OBJECT ${sources})
  add_library(${name} STATIC EXCLUDE_FROM_ALL $<TARGET_OBJECTS:${name}_objects>)
  foreach(target ${name} ${name}_objects)
    target_include_directories(${target} PUBLIC include src)
    target_link_libraries(${target} PUBLIC ${arg_USES} ${arg_LINKS})
  endforeach()
endfunction()

# ptsb_library(NAME FILE stem DESCRIPTION text [VERSION x.y.z] [C_ONLY]
#              HOLDS components... [BORROWS components...] [USES libraries...] [LINKS deps...]
#              [C_PREFIXES ...] [NAMESPACE name])
#
# The installed library libFILE, known as ptsb::NAME. It BORROWS private code that another library
# holds: a shared library cannot see it there, and so gets a copy. Only the visible symbols with
# one of the C_PREFIXES or in the NAMESPACE are exported.
function(ptsb_library name)
  cmake_parse_arguments(arg C_ONLY "FILE;DESCRIPTION;VERSION;NAMESPACE"
    "HOLDS;BORROWS;USES;LINKS;C_PREFIXES" ${ARGN})
  set(target ptsb_lib_${name})
  set(file_version ${arg_VERSION})
  if(NOT arg_VERSION)
    set(arg_VERSION ${PROJECT_VERSION})
    set(file_version ${PTSB_SOVERSION}.${PROJECT_VERSION})
  endif()
  string(REGEX MATCH "^[0-9]+" major ${file_version})

  add_library(${target})
  add_library(ptsb::${name} ALIAS ${target})
  set_target_properties(${target} PROPERTIES EXPORT_NAME ${name} OUTPUT_NAME ${arg_FILE}
    VERSION ${file_version} SOVERSION ${major} LINKER_LANGUAGE CXX
    INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON BUILD_WITH_INSTALL_RPATH ON)
  if(BUILD_SHARED_LIBS)
    list(APPEND arg_HOLDS ${arg_BORROWS})
    ptsb_limit_exports(${target} "${arg_C_PREFIXES}" "${arg_NAMESPACE}")
  else()
    target_link_libraries(${target} INTERFACE ${ptsb_cxx_runtime})
  endif()
  foreach(component ${arg_HOLDS})
    target_sources(${target} PRIVATE $<TARGET_OBJECTS:${component}_objects>)
  endforeach()

  # pevent.h includes libipt-sb.h, which includes intel-pt.h.
  target_include_directories(${target} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/pevent/include>
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/sideband/include>
    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  list(TRANSFORM arg_USES PREPEND ptsb:: OUTPUT_VARIABLE used)
  if(arg_C_ONLY)
    # Its clients may be written in any dialect of C++.
    target_link_libraries(${target} PRIVATE ${used})
  else()
    target_link_libraries(${target} PUBLIC ${used})
    target_compile_features(${target} INTERFACE cxx_std_20)
  endif()
  list(TRANSFORM arg_LINKS PREPEND ptsb_dep:: OUTPUT_VARIABLE linked)
  target_link_libraries(${target} PUBLIC ptsb_dep::ipt PRIVATE ${linked} Threads::Threads)

  if(PTSB_INSTALL)
    install(TARGETS ${target} EXPORT ptsb)
    ptsb_install_pkg_config(${arg_FILE} "${arg_DESCRIPTION}" ${arg_VERSION} "${arg_USES}"
      "${arg_LINKS}")
  endif()
endfunction()

# Hidden visibility alone would still export the standard library's templates.
function(ptsb_limit_exports target prefixes namespace)
  if(namespace)
    string(LENGTH ${namespace} length)
    foreach(kind N NK TIN TSN TVN)
      list(APPEND prefixes _Z${kind}${length}${namespace})
    endforeach()
  endif()
  list(JOIN prefixes "*; " patterns)
  set(script ${CMAKE_CURRENT_BINARY_DIR}/${target}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "{ global: @patterns@*; local: *; };\n" @ONLY)
  set_property(TARGET ${target} PROPERTY LINK_DEPENDS ${script})
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${script} LINKER:--gc-sections LINKER:--as-needed)
  if(NOT PTSB_SANITIZE AND NOT CMAKE_CXX_FLAGS MATCHES -fsanitize)
    target_link_options(${target} PRIVATE LINKER:--no-undefined)
  endif()
endfunction()

function(ptsb_install_pkg_config file description version uses links)
  set(requires "")
  foreach(library ${uses})
    get_target_property(stem ptsb::${library} OUTPUT_NAME)
    string(APPEND requires " lib${stem}")
  endforeach()
  list(TRANSFORM links TOLOWER)
  list(TRANSFORM links REPLACE zydis Zydis)
  list(APPEND links ${ptsb_cxx_runtime} pthread)
  list(JOIN links " -l" private_libs)
  set(libs "-l${file} -lipt")
  if(NOT BUILD_SHARED_LIBS)
    # With nothing but archives, a client needs them all even without --static.
    string(APPEND libs " -l${private_libs}")
  endif()
  file(RELATIVE_PATH to_include
    ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(${PROJECT_SOURCE_DIR}/cmake/library.pc.in lib${file}.pc @ONLY)
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/lib${file}.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()

# What a C program must link besides a static C++ library.
set(ptsb_cxx_runtime ${CMAKE_CXX_IMPLICIT_LINK_LIBRARIES})
list(REMOVE_ITEM ptsb_cxx_runtime ${CMAKE_C_IMPLICIT_LINK_LIBRARIES})
