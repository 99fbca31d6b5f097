add_custom_command(OUTPUT fresh.kcm
  COMMAND kernelc-cli module -I${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/functions.cpp -o fresh.kcm
    -MD -MF fresh.d -MT fresh.kcm
  DEPENDS kernelc-cli functions.cpp DEPFILE fresh.d)

add_executable(module-user user.cpp)
target_link_libraries(module-user PRIVATE kernelc)
target_compile_options(module-user PRIVATE -O0)

add_executable(module-tests call_test.cpp cubin_test.cpp file_test.cpp pack_test.cpp fresh.kcm)
kernelc_sources(module-tests functions.cpp)
target_link_libraries(module-tests PRIVATE kernelc-test-main kernelc-disk-cache)
target_compile_options(module-tests PRIVATE -O0)
add_dependencies(module-tests module-user)
set_property(SOURCE call_test.cpp cubin_test.cpp file_test.cpp pack_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  KERNELC="$<TARGET_FILE:kernelc-cli>" SOURCE_ROOT="${PROJECT_SOURCE_DIR}"
  USER="$<TARGET_FILE:module-user>" FRESH="${CMAKE_CURRENT_BINARY_DIR}/fresh.kcm")
set_property(SOURCE pack_test.cpp APPEND PROPERTY COMPILE_DEFINITIONS
  USER_CXX="${KERNELC_USER_CXX}" SANITIZE_FLAG="${KERNELC_SANITIZE_FLAG}")

# The reference always runs on the interpreter, and the modules on MODULE_DEVICE.
function(add_module_test name tests)
  add_test(NAME modules-${name} COMMAND module-tests ${tests})
  set_tests_properties(modules-${name} PROPERTIES
    ENVIRONMENT "KERNELC_CACHE_DIR=${CMAKE_CURRENT_BINARY_DIR}/cache;${ARGN};KERNELC_DEVICE=interpreter")
endfunction()

add_module_test(interpreter "~[cubins]" MODULE_DEVICE=interpreter)
add_module_test(cpu "[calls]" MODULE_DEVICE=cpu)

if(KERNELC_HAS_CUDA)
  add_library(no-nvrtc MODULE no_nvrtc.cpp)
  target_compile_options(no-nvrtc PRIVATE -fno-sanitize=all) # The programs that a test's child starts load it too.
  add_dependencies(module-tests cuda-standin no-nvrtc)
  add_module_test(cuda-standin "[calls],[cubins]" ${KERNELC_CUDA_STANDIN_ENV} MODULE_DEVICE=cuda
    NO_NVRTC=$<TARGET_FILE:no-nvrtc>)
else()
  add_skipped_cuda_tests(modules-cuda-standin)
endif()
