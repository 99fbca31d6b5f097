set(run ${CMAKE_CURRENT_SOURCE_DIR}/run)
add_test(NAME install-library COMMAND ${run} library ${PROJECT_BINARY_DIR})
if(NOT KERNELC_INSTALL)
  return()
endif()

add_test(NAME install-prefix COMMAND ${run} prefix ${PROJECT_BINARY_DIR})
add_test(NAME install-packages COMMAND ${run} packages ${PROJECT_BINARY_DIR})

# The fetched copy is set up as this one is, so under ./dev nearly all of it comes from ccache.
foreach(setting CMAKE_BUILD_TYPE CMAKE_C_COMPILER CMAKE_CXX_COMPILER KERNELC_WERROR KERNELC_CUDA KERNELC_LLVM LLVM_DIR)
  list(APPEND settings -D${setting}=${${setting}})
endforeach()
if(CMAKE_CXX_COMPILER_LAUNCHER STREQUAL "${PROJECT_SOURCE_DIR}/.ci/cached")
  list(APPEND settings -DCMAKE_CXX_COMPILER_LAUNCHER=${CMAKE_CURRENT_SOURCE_DIR}/launcher)
endif()
add_test(NAME install-fetch COMMAND ${run} fetch ${PROJECT_BINARY_DIR} ${settings})
