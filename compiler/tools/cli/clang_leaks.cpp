// For a kernelc built with ASan. Clang keeps some diagnostics in its arena and never destroys them, so their strings
// and vectors leak. Only these two allocators are suppressed, so a leaked object of ours is still reported.

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): LeakSanitizer looks for these names.
extern "C" const char* __lsan_default_suppressions() { return "leak:::_M_assign(\nleak:::grow_pod(\n"; }
extern "C" const char* __lsan_default_options() { return "print_suppressions=0"; }
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
