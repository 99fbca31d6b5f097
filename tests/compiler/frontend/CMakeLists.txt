add_executable(diagnostic-tests diagnostics_test.cpp)
target_link_libraries(diagnostic-tests PRIVATE kernelc-test-command)
add_test(NAME diagnostics COMMAND diagnostic-tests)
