// For a kernelc built with ASan. Clang keeps some diagnostics in its arena and never destroys them, so their strings
// and vectors leak. An object of ours that leaked would still be reported, as only these two allocators are passed
// over.

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): LeakSanitizer looks for these names.
extern "C" const char* __lsan_default_suppressions() { return "leak:::_M_assign(\nleak:::grow_pod(\n"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
