find_package(CUDAToolkit 12 REQUIRED)
find_path(AGD_CUDNN_DIR cudnn.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED)
find_library(AGD_CUDNN_LIBRARY cudnn HINTS ${CUDAToolkit_LIBRARY_DIR} REQUIRED)
find_path(AGD_CUDNN_FRONTEND_DIR cudnn_frontend.h HINTS ${CUDAToolkit_INCLUDE_DIRS} REQUIRED
          DOC "The include folder of NVIDIA's nvidia-cudnn-frontend package")

file(GLOB sources CONFIGURE_DEPENDS *.cu *.cpp)
add_library(agd_cuda STATIC ${sources})
add_library(agd::cuda ALIAS agd_cuda)
target_include_directories(agd_cuda PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> PRIVATE ../include)
target_include_directories(agd_cuda SYSTEM PRIVATE ${AGD_CUDNN_DIR} ${AGD_CUDNN_FRONTEND_DIR})
target_compile_definitions(agd_cuda INTERFACE AGD_CUDA PRIVATE CUDNN_FRONTEND_SKIP_JSON_LIB)
# The static runtime looks for the driver only when it is used, so programs start on machines without one.
target_link_libraries(agd_cuda INTERFACE agd PUBLIC CUDA::cudart_static PRIVATE ${AGD_CUDNN_LIBRARY} CUDA::cublasLt CUDA::nvrtc)
set_target_properties(agd_cuda PROPERTIES POSITION_INDEPENDENT_CODE ON CXX_STANDARD 20 CUDA_STANDARD 20)
target_compile_options(agd_cuda PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-std=c++20>) # CMake adds it only from 3.25.2 on.

target_compile_options(agd_cuda
  PUBLIC $<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr>
  PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${warnings}>"
          $<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-spills -Xcompiler=-Wall,-Wextra
            $<$<BOOL:${AGD_WERROR}>:--Werror=all-warnings>>)

set_source_files_properties(cudnn.cpp PROPERTIES COMPILE_OPTIONS -Og) # It only plans, and compiles slowly.

find_path(AGD_NCCL_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
find_library(AGD_NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_DIR})
if(AGD_NCCL_DIR AND AGD_NCCL_LIBRARY)
  add_library(agd_nccl STATIC nccl/team.cpp)
  add_library(agd::nccl ALIAS agd_nccl)
  target_include_directories(agd_nccl SYSTEM PRIVATE ${AGD_NCCL_DIR})
  target_compile_definitions(agd_nccl INTERFACE AGD_NCCL)
  target_compile_options(agd_nccl PRIVATE ${warnings})
  target_link_libraries(agd_nccl PUBLIC agd agd_cuda PRIVATE ${AGD_NCCL_LIBRARY})
  set_target_properties(agd_nccl PROPERTIES POSITION_INDEPENDENT_CODE ON)
endif()
