# The package `kernelc`, laid out in the build folder as it is installed.
set(folder ${PROJECT_BINARY_DIR}/python/kernelc)
find_path(DLPACK_INCLUDE_DIR dlpack/dlpack.h REQUIRED)

Python_add_library(kernelc-python MODULE WITH_SOABI arguments.cpp array.cpp core.cpp gpu.cpp)
set_target_properties(kernelc-python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${folder} INSTALL_RPATH $ORIGIN/../../..)
target_include_directories(kernelc-python PRIVATE ${PROJECT_SOURCE_DIR})
target_include_directories(kernelc-python SYSTEM PRIVATE ${DLPACK_INCLUDE_DIR})
target_link_libraries(kernelc-python PRIVATE kernelc pybind11::headers fmt::fmt)
add_dependencies(kernelc-python kernelc-cli) # kernelc.compile runs it.

set(files __init__.py _core.pyi _errors.py _module.py py.typed)
list(TRANSFORM files PREPEND kernelc/)
foreach(file ${files})
  configure_file(${file} ${PROJECT_BINARY_DIR}/python/${file} COPYONLY)
endforeach()

if(KERNELC_INSTALL)
  set(installed lib/python3/dist-packages/kernelc)
  install(TARGETS kernelc-python LIBRARY DESTINATION ${installed} COMPONENT kernelc-python)
  install(FILES ${files} DESTINATION ${installed} COMPONENT kernelc-python)
endif()
