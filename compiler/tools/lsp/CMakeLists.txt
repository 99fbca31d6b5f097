target_sources(kernelc-cli PRIVATE analysis.cpp server.cpp)
