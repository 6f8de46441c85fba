cmake_minimum_required(VERSION 3.20)
project(agd VERSION 0.1.0 DESCRIPTION "A header-only tensor and autodiff library" LANGUAGES CXX)

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(AGD_PROGRAMS "Build the agdnet program" ${top_level})
option(AGD_TESTS "Build the tests" ${top_level})
option(AGD_BENCHMARKS "Build the layer benchmarks" ${top_level})
option(AGD_CUDA "Build the CUDA back end" OFF)
option(AGD_WERROR "Treat warnings in our own programs as errors" OFF)

# agd::agd is the library and its models. agd::io adds what reading and writing files needs.
find_package(Threads REQUIRED)
add_library(agd INTERFACE)
add_library(agd::agd ALIAS agd)
target_include_directories(agd INTERFACE include)
target_compile_features(agd INTERFACE cxx_std_20)
target_link_libraries(agd INTERFACE Threads::Threads)

if(AGD_PROGRAMS OR AGD_TESTS)
  set(needed REQUIRED)
endif()
find_package(PNG ${needed})
find_package(nlohmann_json 3.11 ${needed})
find_path(AGD_STB_DIR stb/stb_image.h ${needed})
if(PNG_FOUND AND nlohmann_json_FOUND AND AGD_STB_DIR)
  add_library(agd_io INTERFACE)
  add_library(agd::io ALIAS agd_io)
  target_include_directories(agd_io SYSTEM INTERFACE ${AGD_STB_DIR})
  target_link_libraries(agd_io INTERFACE agd PNG::PNG nlohmann_json::nlohmann_json)
endif()

if(top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()
set(CMAKE_CXX_FLAGS_RELEASE "-O2") # What users are promised is enough, so it is what we measure.
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

# In place of agd::agd, this compiles the heavy CPU kernels once, and not in each file that uses them.
add_library(agd_precompiled STATIC EXCLUDE_FROM_ALL src/precompiled.cpp)
add_library(agd::precompiled ALIAS agd_precompiled)
target_compile_definitions(agd_precompiled INTERFACE AGD_PRECOMPILED)
target_compile_options(agd_precompiled PRIVATE -Wall -Wextra $<$<BOOL:${AGD_WERROR}>:-Werror>)
target_link_libraries(agd_precompiled PUBLIC agd)
set_target_properties(agd_precompiled PROPERTIES POSITION_INDEPENDENT_CODE ON)

if(AGD_CUDA)
  if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 80-real 89-real 90) # The last also keeps PTX, for later GPUs.
  endif()
  enable_language(CUDA)
  add_subdirectory(cuda)
endif()

# Sources are compiled together, so that the templates are compiled once a program, not once a file.
function(agd_executable name)
  add_executable(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_options(${name} PRIVATE -Wall -Wextra $<$<BOOL:${AGD_WERROR}>:-Werror>)
  target_compile_definitions(${name} PRIVATE AGD_VERSION="${PROJECT_VERSION}" AGD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE agd)
endfunction()

if(AGD_PROGRAMS OR AGD_TESTS)
  find_package(CLI11 2.1 REQUIRED)
  file(GLOB sources CONFIGURE_DEPENDS examples/agdnet/*.cpp)
  agd_executable(agdnet ${sources})
  target_link_libraries(agdnet PRIVATE agd::precompiled agd::io CLI11::CLI11 $<TARGET_NAME_IF_EXISTS:agd::cuda>)
endif()

if(AGD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(AGD_BENCHMARKS)
  add_subdirectory(bench)
endif()
