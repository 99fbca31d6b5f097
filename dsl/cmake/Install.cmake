# What `cmake --install` puts where. Each part finds the others from where it stands, so the prefix can be moved, and
# the folders are always bin, include and lib.
include(CMakePackageConfigHelpers)

set(package_folder lib/cmake/kernelc)
set(made ${PROJECT_BINARY_DIR}/package)

set_target_properties(kernelc-headers PROPERTIES EXPORT_NAME headers)
set_target_properties(kernelc-cli PROPERTIES EXPORT_NAME compiler INSTALL_RPATH $ORIGIN/../lib)
set_target_properties(kernelc_blas PROPERTIES EXPORT_NAME blas INSTALL_RPATH $ORIGIN)
# An LLVM outside the loader's own folders must still be found.
if(NOT LLVM_LIBRARY_DIR MATCHES "^/usr/lib")
  set_property(TARGET kernelc-cli kernelc-native APPEND PROPERTY INSTALL_RPATH ${LLVM_LIBRARY_DIR})
endif()

install(TARGETS kernelc kernelc-headers EXPORT kernelc LIBRARY DESTINATION lib COMPONENT kernelc-runtime)
if(PROJECT_IS_TOP_LEVEL)
  install(TARGETS kernelc_blas EXPORT kernelc LIBRARY DESTINATION lib COMPONENT kernelc-runtime)
else()
  install(TARGETS kernelc_blas LIBRARY DESTINATION lib COMPONENT kernelc-runtime OPTIONAL)
endif()
install(FILES LICENSE DESTINATION share/doc/kernelc COMPONENT kernelc-runtime)

install(TARGETS kernelc-native LIBRARY DESTINATION lib COMPONENT kernelc-cpu)

install(TARGETS kernelc-cli EXPORT kernelc RUNTIME DESTINATION bin COMPONENT kernelc-compiler)
install(DIRECTORY dsl/include/ DESTINATION include COMPONENT kernelc-compiler)
install(DIRECTORY docs DESTINATION share/doc/kernelc COMPONENT kernelc-compiler)
install(FILES README.md DESTINATION share/doc/kernelc COMPONENT kernelc-compiler)

install(EXPORT kernelc NAMESPACE kernelc:: FILE KernelcTargets.cmake DESTINATION ${package_folder}
  COMPONENT kernelc-compiler)
# What was written against a release builds with every later one.
write_basic_package_version_file(${made}/kernelcConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES dsl/cmake/kernelcConfig.cmake ${made}/kernelcConfigVersion.cmake dsl/cmake/KernelcSources.cmake
  DESTINATION ${package_folder} COMPONENT kernelc-compiler)

configure_file(dsl/cmake/kernelc.pc.in ${made}/kernelc.pc @ONLY)
install(FILES ${made}/kernelc.pc DESTINATION lib/pkgconfig COMPONENT kernelc-compiler)
