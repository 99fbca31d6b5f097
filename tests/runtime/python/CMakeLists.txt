if(NOT TARGET kernelc-python)
  add_skipped_test(python "the Python package is not built")
  return()
endif()

Python_add_library(python-extension MODULE WITH_SOABI)
kernelc_sources(python-extension extension.cpp)
target_link_libraries(python-extension PRIVATE pybind11::headers)
set_target_properties(python-extension PROPERTIES OUTPUT_NAME extension LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

# add_python_test(<name> <script> <variable=value>...). Python does not free all that it has at exit.
function(add_python_test name script)
  add_test(NAME python-${name} COMMAND ${KERNELC_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script})
  set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python:${CMAKE_CURRENT_BINARY_DIR}
    KERNELC_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache ${ARGN})
  if(KERNELC_SANITIZER_LIBRARY)
    list(APPEND environment "LD_PRELOAD=${KERNELC_SANITIZER_LIBRARY} libstdc++.so.6" LSAN_OPTIONS=detect_leaks=0)
  endif()
  set_tests_properties(python-${name} PROPERTIES ENVIRONMENT "${environment}")
endfunction()

add_python_test(cpu package_test.py KERNELC_DEVICE=cpu)
add_python_test(manual manual_test.py KERNELC_DEVICE=cpu)
if(KERNELC_HAS_CUDA)
  add_dependencies(python-extension cuda-standin)
  add_python_test(cuda-standin package_test.py KERNELC_DEVICE=cuda ${KERNELC_CUDA_STANDIN_ENV})
else()
  add_skipped_cuda_tests(python-cuda-standin)
endif()
