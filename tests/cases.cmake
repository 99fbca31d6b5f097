# Conformance programs that are kept outside the project, beside the `check` script that runs them.
set(KERNELC_CASES ${PROJECT_SOURCE_DIR}/../shared/cases CACHE PATH "A folder of conformance cases, if there is one")
if(NOT EXISTS ${KERNELC_CASES}/check)
  add_skipped_test(cases "KERNELC_CASES names no folder of cases")
  return()
endif()

add_test(NAME cases COMMAND ${KERNELC_CASES}/check $<TARGET_FILE:kernelc-cli>)
if(KERNELC_HAS_CUDA)
  set_tests_properties(cases PROPERTIES ENVIRONMENT "${KERNELC_CUDA_STANDIN_ENV};DEVICES=interpreter cpu cuda")
endif()
