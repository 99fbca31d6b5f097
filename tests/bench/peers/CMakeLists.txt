# Each peer is a library in lib/peers, made by its own compiler whatever compiles the project. All but g++ are optional.
set(folder ${PROJECT_BINARY_DIR}/lib/peers)
file(MAKE_DIRECTORY ${folder})
foreach(script derivatives.py jax_peer.py numba_peer.py numpy_peer.py python_call.py serve.py torch_peer.py)
  configure_file(${script} ${folder} COPYONLY)
endforeach()

# The flags stay out of the link, where -ffast-math would flush denormals for the whole process.
function(add_cpu_peer name compiler source description flags link)
  add_custom_command(OUTPUT ${folder}/${name}.so
    COMMAND ${compiler} -std=c++20 ${flags} -I${PROJECT_SOURCE_DIR} -fPIC -Wall -Wextra -Wno-unknown-pragmas
      "$<$<BOOL:${KERNELC_WERROR}>:-Werror>" "-DPEER_DESCRIPTION=\"${description}\""
      -MD -MT ${folder}/${name}.so -MF ${name}.d -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${name}.o
    COMMAND ${compiler} -shared ${name}.o ${ARGN} ${link} -o ${folder}/${name}.so
    DEPENDS ${source} ${ARGN} DEPFILE ${name}.d COMMAND_EXPAND_LISTS VERBATIM)
  set(peers ${peers} ${folder}/${name}.so PARENT_SCOPE)
endfunction()

function(ask_version variable program)
  execute_process(COMMAND ${program} --version OUTPUT_VARIABLE text)
  string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${text}")
  set(${variable} ${version} PARENT_SCOPE)
endfunction()

set(flags -O3 -march=native -mprefer-vector-width=512 -ffast-math -fopenmp)
list(JOIN flags " " flags_text)

find_program(BENCH_GXX g++ REQUIRED)
ask_version(version ${BENCH_GXX})
add_cpu_peer(gcc ${BENCH_GXX} loops.cpp "${version} ${flags_text}" "${flags}" -fopenmp)
add_cpu_peer(everyday-gcc ${BENCH_GXX} ../everyday/kernels.cpp "" "${flags}" -fopenmp)
add_cpu_peer(everyday-gcc-simd ${BENCH_GXX} ../everyday/kernels.cpp "" "${flags};-DPEER_SIMD" -fopenmp)
add_cpu_peer(everyday-reference ${BENCH_GXX} ../everyday/kernels.cpp "" -O1 "") # It runs on any machine.
add_cpu_peer(serial ${BENCH_GXX} loops.cpp "${version}, one thread" -O0 "")

find_program(BENCH_CLANG NAMES clang++-19 clang++)
find_library(BENCH_LIBOMP omp HINTS ${LLVM_LIBRARY_DIR})
if(BENCH_CLANG AND BENCH_LIBOMP)
  ask_version(version ${BENCH_CLANG})
  add_cpu_peer(clang ${BENCH_CLANG} loops.cpp "${version} ${flags_text}" "${flags};-Wno-pass-failed" -fopenmp)
  set(clang_flags ${flags} -fveclib=libmvec -Wno-pass-failed)
  add_cpu_peer(everyday-clang ${BENCH_CLANG} ../everyday/kernels.cpp "" "${clang_flags}" -fopenmp)
  add_cpu_peer(everyday-clang-simd ${BENCH_CLANG} ../everyday/kernels.cpp "" "${clang_flags};-DPEER_SIMD" -fopenmp)
endif()

find_program(BENCH_ISPC ispc)
if(BENCH_ISPC)
  ask_version(version ${BENCH_ISPC})
  add_custom_command(OUTPUT kernels.o DEPENDS kernels.ispc VERBATIM
    COMMAND ${BENCH_ISPC} -O2 --opt=fast-math --target=host --pic --woff ${CMAKE_CURRENT_SOURCE_DIR}/kernels.ispc
      -o kernels.o)
  add_cpu_peer(ispc ${BENCH_GXX} ispc_tasks.cpp "${version} -O2 --opt=fast-math --target=host" "-O2;-fopenmp" -fopenmp
    ${CMAKE_CURRENT_BINARY_DIR}/kernels.o)
endif()
add_custom_target(bench-peers DEPENDS ${peers})

# For a GPU. `./dev bench` builds them where there is one, and `./dev gpu-bundle` always.
find_program(BENCH_NVCC nvcc HINTS ${CUDAToolkit_BIN_DIR} /usr/local/cuda/bin)
# PTX, which the driver compiles for any GPU from Turing on. CUB is tuned for each of these generations.
set(architectures -gencode=arch=compute_75,code=compute_75 -gencode=arch=compute_80,code=compute_80
  -gencode=arch=compute_90,code=compute_90)
set(nvcc ${BENCH_NVCC} -x cu -std=c++20 -O3 --use_fast_math --extended-lambda --expt-relaxed-constexpr
  --default-stream per-thread -Xcompiler -fPIC -I${PROJECT_SOURCE_DIR})
set(headers device_memory.cuh each_index.cuh ../everyday/dialect.hpp)
function(add_gpu_peer name source description)
  add_custom_command(OUTPUT ${folder}/${name}.so DEPENDS ${source} ${headers} VERBATIM
    COMMAND ${nvcc} ${architectures} -shared "-DPEER_DESCRIPTION=\"${description}\"" ${CMAKE_CURRENT_SOURCE_DIR}/${source}
      ${ARGN} -o ${folder}/${name}.so)
  set(gpu_peers ${gpu_peers} ${folder}/${name}.so PARENT_SCOPE)
endfunction()
if(BENCH_NVCC)
  add_gpu_peer(cuda kernels.cu "nvcc -O3 --use_fast_math")
  add_gpu_peer(cuda-everyday ../everyday/kernels.cpp "")
  add_gpu_peer(cuda-blas blas.cu "with tensor cores for half only" -lcublas)
  add_gpu_peer(cuda-cub cub.cu "as in the toolkit")
  add_gpu_peer(cuda-driver driver.cu "cuLaunchKernel and cudaMemcpyAsync" -lcuda)
endif()
add_custom_target(bench-gpu-peers DEPENDS ${gpu_peers})

# The same for `bench --count`, on the stand-in driver.
function(add_standin_peer name source)
  add_custom_command(OUTPUT ${name}.o DEPENDS ${source} ${headers} VERBATIM
    COMMAND ${nvcc} -arch=sm_90 --no-compress -DPEER_DESCRIPTION="nvcc" -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${name}.o)
  add_library(${name} MODULE EXCLUDE_FROM_ALL ${CMAKE_CURRENT_BINARY_DIR}/${name}.o standin_cudart.cpp)
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${folder})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE cuda-standin-driver kernelc-cuda-headers)
  add_dependencies(bench-standin-peers ${name} cuda-standin)
endfunction()
add_custom_target(bench-standin-peers)
if(BENCH_NVCC AND KERNELC_HAS_CUDA)
  add_standin_peer(standin-cuda kernels.cu)
  add_standin_peer(standin-cuda-everyday ../everyday/kernels.cpp)
endif()

# Never built. It puts the peers into compile_commands.json, for clangd and clang-tidy.
add_library(bench-peers-index OBJECT EXCLUDE_FROM_ALL ispc_tasks.cpp loops.cpp)
target_compile_definitions(bench-peers-index PRIVATE PEER_DESCRIPTION="")
target_compile_options(bench-peers-index PRIVATE -Wno-unknown-pragmas)
