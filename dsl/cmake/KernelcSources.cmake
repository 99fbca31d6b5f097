# kernelc_sources(<target> <file>...)
#
# Adds files that launch kernels to a target, and links it with the runtime. kernelc compiles those files; the
# project's own compiler keeps the rest, and the link. compile_commands.json still names that compiler, for clangd.
function(kernelc_sources target)
  get_property(kernelc GLOBAL PROPERTY KERNELC_EXECUTABLE)
  get_target_property(launcher ${target} CXX_COMPILER_LAUNCHER)
  if(NOT launcher)
    set(launcher "")
  endif()
  if(NOT kernelc IN_LIST launcher)
    set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER ${kernelc} launcher ${launcher})
  endif()
  target_sources(${target} PRIVATE ${ARGN})
  set_property(SOURCE ${ARGN} APPEND PROPERTY COMPILE_DEFINITIONS KERNELC_SOURCE)
  set_property(SOURCE ${ARGN} APPEND PROPERTY OBJECT_DEPENDS ${kernelc})
  add_dependencies(${target} kernelc-cli)
  target_link_libraries(${target} PRIVATE kernelc::kernelc)
endfunction()
