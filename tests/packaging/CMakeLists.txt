cmake_minimum_required(VERSION 3.20)
project(user CXX)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(agd GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(agd)
else()
  find_package(agd 0.1 REQUIRED COMPONENTS io precompiled)
endif()

add_executable(user main.cpp)
target_compile_definitions(user PRIVATE WEIGHTS="${AGD_WEIGHTS_DIR}")
target_link_libraries(user PRIVATE ${LINK})
