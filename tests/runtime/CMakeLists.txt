add_executable(runtime-tests cache/disk_cache_test.cpp cache/shared_cache_test.cpp system/thread_pool_test.cpp)
target_link_libraries(runtime-tests PRIVATE kernelc-runtime kernelc-test-main)
target_link_options(runtime-tests PRIVATE LINKER:--wrap=write)
target_compile_options(runtime-tests PRIVATE -O0)
add_test(NAME runtime COMMAND runtime-tests)

# The thread count is read once, so each setting needs a process of its own.
foreach(threads 1 7)
  add_test(NAME runtime-${threads}-threads COMMAND runtime-tests [threads])
  set_tests_properties(runtime-${threads}-threads PROPERTIES ENVIRONMENT KERNELC_THREADS=${threads})
endforeach()
add_test(NAME runtime-bad-thread-count COMMAND runtime-tests [bad-thread-count])
