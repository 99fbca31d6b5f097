int from_host() { return make(1, 2)(0); }

#if defined(__KERNELC__)
#error this file is for the compiler of the project
#elif defined(__clang__)
const char* host_compiler() { return "Clang"; }
#else
const char* host_compiler() { return "g++"; }
#endif
