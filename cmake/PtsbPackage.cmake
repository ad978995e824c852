# Installs all but the libraries themselves, and describes the Debian package.
include(CMakePackageConfigHelpers)

install(DIRECTORY pevent/include/ sideband/include/ TYPE INCLUDE)
install(DIRECTORY docs examples TYPE DOC OPTIONAL)
install(FILES README.md LICENSE NOTICE TYPE DOC OPTIONAL)
if(PTSB_BUILD_TOOL)
  install(TARGETS ptsb)
endif()
if(PTSB_BUILD_TOOL AND NOT CMAKE_CROSSCOMPILING)
  # The command describes itself.
  set(manual ${PROJECT_BINARY_DIR}/package/ptsb.1)
  set(completion ${PROJECT_BINARY_DIR}/package/ptsb.bash)
  add_custom_command(OUTPUT ${manual} ${completion} DEPENDS ptsb
    COMMAND ptsb --manual > ${manual}
    COMMAND ptsb --completion > ${completion})
  add_custom_target(ptsb_manual ALL DEPENDS ${manual} ${completion})
  install(FILES ${manual} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
  install(FILES ${completion} RENAME ptsb
    DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
endif()

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/ptsb)
set(static TRUE)
if(BUILD_SHARED_LIBS)
  set(static FALSE)
endif()
configure_file(cmake/ptsbConfig.cmake.in package/ptsbConfig.cmake @ONLY)
write_basic_package_version_file(package/ptsbConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES
  cmake/PtsbDependencies.cmake
  ${PROJECT_BINARY_DIR}/package/ptsbConfig.cmake
  ${PROJECT_BINARY_DIR}/package/ptsbConfigVersion.cmake
  DESTINATION ${config_folder})
install(EXPORT ptsb NAMESPACE ptsb:: FILE ptsbTargets.cmake DESTINATION ${config_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_CONTACT "The ptsb authors")
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
    "The ptsb command, libraries and headers, with a drop-in for libipt-sb and pevent.")
  set(CPACK_DEBIAN_PACKAGE_DEPENDS libipt-dev)
  if(static)
    string(APPEND CPACK_DEBIAN_PACKAGE_DEPENDS ", libdw-dev, libfmt-dev, libiberty-dev, liblzma-dev, libzstd-dev, libzydis-dev, zlib1g-dev")
  endif()
  if(TARGET ptsb_python)
    set(CPACK_DEBIAN_PACKAGE_RECOMMENDS python3)
  endif()
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  include(CPack)
endif()
