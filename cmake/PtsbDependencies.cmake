# Finds the system libraries, as ptsb_dep::NAME.
function(ptsb_find_library name header library package)
  if(TARGET ptsb_dep::${name})
    return()
  endif()
  find_path(PTSB_${name}_INCLUDE_DIR ${header})
  find_library(PTSB_${name}_LIBRARY ${library})
  if(NOT PTSB_${name}_INCLUDE_DIR OR NOT PTSB_${name}_LIBRARY)
    message(FATAL_ERROR "ptsb needs ${header} and lib${library}. On Debian, install ${package}.")
  endif()
  add_library(ptsb_dep::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(ptsb_dep::${name} PROPERTIES
    IMPORTED_LOCATION ${PTSB_${name}_LIBRARY}
    INTERFACE_INCLUDE_DIRECTORIES ${PTSB_${name}_INCLUDE_DIR})
endfunction()

# Finds a library that is nothing but headers.
function(ptsb_find_headers name header package)
  if(TARGET ptsb_dep::${name})
    return()
  endif()
  find_path(PTSB_${name}_INCLUDE_DIR ${header})
  if(NOT PTSB_${name}_INCLUDE_DIR)
    message(FATAL_ERROR "ptsb needs ${header}. On Debian, install ${package}.")
  endif()
  add_library(ptsb_dep::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(ptsb_dep::${name} INTERFACE ${PTSB_${name}_INCLUDE_DIR})
endfunction()

# What the installed headers include.
macro(ptsb_find_public_dependencies)
  ptsb_find_library(ipt intel-pt.h ipt libipt-dev)
endmacro()

# What only this build and the clients of static libraries need.
macro(ptsb_find_private_dependencies)
  ptsb_find_library(zstd zstd.h zstd libzstd-dev)
  ptsb_find_library(z zlib.h z zlib1g-dev)
  ptsb_find_library(lzma lzma.h lzma liblzma-dev)
  ptsb_find_library(elf libelf.h elf libelf-dev)
  ptsb_find_library(dw elfutils/libdw.h dw libdw-dev)
  ptsb_find_library(zydis Zydis/Zydis.h Zydis libzydis-dev)
  ptsb_find_library(iberty libiberty/demangle.h iberty libiberty-dev)
  ptsb_find_library(fmt fmt/format.h fmt libfmt-dev)
  find_package(Threads REQUIRED)
endmacro()
