// The release that these headers belong to. The build reads its version from here.
#pragma once

#define KERNELC_VERSION_MAJOR 0
#define KERNELC_VERSION_MINOR 2
#define KERNELC_VERSION_PATCH 0

/// For `#if`: 1.2.3 is 10203.
#define KERNELC_VERSION (KERNELC_VERSION_MAJOR * 10000 + KERNELC_VERSION_MINOR * 100 + KERNELC_VERSION_PATCH)

#if defined(__KERNELC_RELEASE__) && __KERNELC_RELEASE__ != KERNELC_VERSION / 100
#error "these headers are of another release of kernelc than the compiler: take them off the include path"
#endif
