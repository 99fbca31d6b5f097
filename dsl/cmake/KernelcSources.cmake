# kernelc_sources(<target> [KERNEL_LINK] <file>...)
#
# Adds files that launch kernels to a target, and links it with the runtime. kernelc compiles those files; the
# project's own compiler keeps the rest, and the link. compile_commands.json still names that compiler, for clangd.
#
# KERNEL_LINK builds them with -fkernel-link, so that kernels in other files can call their functions. The kernel files
# of targets that link this one get the flag too.
function(kernelc_sources target)
  cmake_parse_arguments(PARSE_ARGV 1 given KERNEL_LINK "" "")
  set(ARGN ${given_UNPARSED_ARGUMENTS})
  if(given_KERNEL_LINK)
    target_compile_definitions(${target} PUBLIC KERNELC_LINK) # To kernelc this is the flag, and g++ ignores it.
  endif()
  if(NOT CMAKE_GENERATOR MATCHES "Ninja|Makefiles")
    message(FATAL_ERROR "kernelc_sources needs Ninja or Make: ${CMAKE_GENERATOR} runs no compiler launcher")
  endif()
  if(NOT CMAKE_CXX_COMPILER_ID MATCHES "^(GNU|Clang|IntelLLVM)?$")
    message(FATAL_ERROR "kernelc_sources needs a C++ compiler with g++'s flags, not '${CMAKE_CXX_COMPILER_ID}'")
  endif()
  get_property(kernelc GLOBAL PROPERTY KERNELC_EXECUTABLE)
  get_property(launcher TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER)
  if(NOT kernelc IN_LIST launcher)
    set_property(TARGET ${target} PROPERTY CXX_COMPILER_LAUNCHER ${kernelc} launcher ${launcher} --then)
  endif()
  target_sources(${target} PRIVATE ${ARGN})
  set_property(SOURCE ${ARGN} TARGET_DIRECTORY ${target} APPEND PROPERTY COMPILE_DEFINITIONS KERNELC_SOURCE)
  set_property(SOURCE ${ARGN} TARGET_DIRECTORY ${target} APPEND PROPERTY OBJECT_DEPENDS ${kernelc})
  add_dependencies(${target} kernelc-cli)
  # As target_link_libraries(PRIVATE) would, without forbidding the project its form that has no keyword.
  set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES kernelc::kernelc)
  get_property(type TARGET ${target} PROPERTY TYPE)
  if(type MATCHES "STATIC|OBJECT")
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES $<LINK_ONLY:kernelc::kernelc>)
  endif()
endfunction()
