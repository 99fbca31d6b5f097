set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/samples)

add_executable(demo demo.cpp)
kernelc_sources(demo dense.cpp)

find_path(STB_INCLUDE_DIR stb_image.h PATH_SUFFIXES stb REQUIRED)
find_library(STB_LIBRARY stb REQUIRED)
add_library(stb INTERFACE)
target_include_directories(stb SYSTEM INTERFACE ${STB_INCLUDE_DIR})
target_link_libraries(stb INTERFACE ${STB_LIBRARY})

add_executable(blur image_file.cpp)
kernelc_sources(blur blur.cpp)
target_link_libraries(blur PRIVATE stb)
