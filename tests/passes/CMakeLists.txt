add_executable(pass-tests analysis_test.cpp bounds_test.cpp control_test.cpp machine.cpp memory_test.cpp
  tuning_test.cpp waiting_test.cpp)
target_link_libraries(pass-tests PRIVATE kernelc-ir kernelc-test-main)
target_compile_options(pass-tests PRIVATE -O0)
set_source_files_properties(machine.cpp PROPERTIES COMPILE_OPTIONS -O2)
add_test(NAME passes COMMAND pass-tests)
