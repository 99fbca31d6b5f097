add_executable(kernelc-cli
  bindings.cpp check.cpp check_link.cpp clang_leaks.cpp compile.cpp emit.cpp flags.cpp gcc.cpp info.cpp launch.cpp
  launcher.cpp main.cpp module.cpp project.cpp reports.cpp system.cpp)
# Nearly all of this code's time is spent in Clang, and little in itself.
target_compile_options(kernelc-cli PRIVATE $<$<CONFIG:Release>:-O1>)
# Every kernel file is compiled again when kernelc is linked again, so a new runtime alone must not cause that.
set_target_properties(kernelc-cli PROPERTIES OUTPUT_NAME kernelc LINK_DEPENDS_NO_SHARED ON)
target_link_libraries(kernelc-cli PRIVATE kernelc-frontend kernelc-module-file kernelc-disk-cache kernelc-nvrtc kernelc)
target_link_options(kernelc-cli PRIVATE LINKER:--build-id) # The launcher puts it in ccache's key.
# Clang's driver finds its own headers, and the system's, from where its executable would be.
set_property(SOURCE compile.cpp PROPERTY COMPILE_DEFINITIONS KERNELC_CLANG="${LLVM_TOOLS_BINARY_DIR}/clang")
if(KERNELC_SANITIZE)
  set_property(SOURCE compile.cpp APPEND PROPERTY COMPILE_DEFINITIONS
    KERNELC_SANITIZE_FLAG="${KERNELC_SANITIZE_FLAG}" KERNELC_SANITIZE_CXX="${CMAKE_CXX_COMPILER}")
endif()
set_property(SOURCE main.cpp reports.cpp PROPERTY COMPILE_DEFINITIONS KERNELC_VERSION_TEXT="${PROJECT_VERSION}")
add_dependencies(kernelc-cli kernelc)
set_property(GLOBAL PROPERTY KERNELC_EXECUTABLE ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/kernelc)
