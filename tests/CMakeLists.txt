find_package(doctest REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
add_library(agd_test_main OBJECT main.cpp)
target_link_libraries(agd_test_main PUBLIC doctest::doctest)
target_include_directories(agd_test_main PUBLIC .)
target_compile_definitions(agd_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS AGD_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
target_compile_options(agd_test_main PRIVATE -O0)

file(GLOB library_tests CONFIGURE_DEPENDS library/*.cpp)
agd_executable(library_tests ${library_tests})
target_link_libraries(library_tests PRIVATE agd::precompiled agd_test_main)
add_test(NAME library COMMAND library_tests)

# The portable kernels with sixteen lanes have the AVX-512 kernels' layout, which any CPU can thus test.
agd_executable(wide_tests library/kernels_test.cpp)
target_link_libraries(wide_tests PRIVATE agd_test_main)
target_compile_definitions(wide_tests PRIVATE AGD_PORTABLE_LANES=16)
target_compile_options(wide_tests PRIVATE -Og -Wno-psabi)
add_test(NAME wide_vectors COMMAND wide_tests)

# Debian's package of OpenCV's core module has no CMake file.
find_path(AGD_OPENCV_DIR opencv2/core.hpp PATH_SUFFIXES opencv4 REQUIRED)
find_library(AGD_OPENCV_LIBRARY opencv_core REQUIRED)
add_library(agd_opencv INTERFACE)
target_include_directories(agd_opencv SYSTEM INTERFACE ${AGD_OPENCV_DIR})
target_link_libraries(agd_opencv INTERFACE ${AGD_OPENCV_LIBRARY})

set(examples gradients tiny_network new_op point_cloud replace_sgbm)
foreach(example ${examples})
  add_executable(${example} ../examples/${example}.cpp)
  target_compile_options(${example} PRIVATE -O0 ${warnings})
  target_link_libraries(${example} PRIVATE agd::precompiled)
endforeach()
target_link_libraries(point_cloud PRIVATE Eigen3::Eigen)
target_link_libraries(replace_sgbm PRIVATE agd_opencv)

file(GLOB model_tests CONFIGURE_DEPENDS stereo/*.cpp semantic/*.cpp)
agd_executable(model_tests ${model_tests} examples_test.cpp fuzz/parsers_test.cpp other_stb.cpp)
set_source_files_properties(other_stb.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_compile_options(model_tests PRIVATE -Og) # It compiles in half the time, and the heavy code is precompiled.
target_link_libraries(model_tests PRIVATE agd::precompiled agd_test_main agd_matio agd_opencv Eigen3::Eigen)
target_compile_definitions(model_tests PRIVATE AGD_PROGRAMS="$<TARGET_FILE_DIR:agdnet>")
if(TARGET agd::mpi)
  target_compile_definitions(model_tests PRIVATE AGD_MPIRUN="${MPIEXEC_EXECUTABLE}")
endif()
add_dependencies(model_tests agdnet cats ${examples})
add_test(NAME stereo COMMAND model_tests "--test-case-exclude=real data*,cats*")
add_test(NAME semantic COMMAND model_tests "--test-case=cats*")
add_test(NAME real_data COMMAND model_tests "--test-case=real data*")
set_tests_properties(stereo real_data PROPERTIES COST 50) # The longest start first.
set_tests_properties(real_data PROPERTIES SKIP_REGULAR_EXPRESSION "assertions: +0 \\|")

# The C++ in the docs, and for lint the examples, each as one more namespace of a single file.
file(GLOB pages CONFIGURE_DEPENDS ../README.md ../docs/*.md)
file(GLOB whole_programs CONFIGURE_DEPENDS ../examples/*.cpp packaging/*.cpp fuzz/fuzzer.cpp)
add_custom_command(OUTPUT snippets.cpp DEPENDS snippets.awk ${pages} ${whole_programs} VERBATIM
                   COMMAND awk -v out=snippets.cpp -f ${CMAKE_CURRENT_SOURCE_DIR}/snippets.awk ${pages} ${whole_programs})
add_custom_target(gather_snippets DEPENDS snippets.cpp)
add_library(snippets OBJECT snippets.cpp)
add_dependencies(snippets gather_snippets)
target_compile_options(snippets PRIVATE -Og ${warnings} -Wno-unused -Wno-return-type)
target_include_directories(snippets PRIVATE fuzz ../cuda/include)
target_compile_definitions(snippets PRIVATE AGD_SOURCE_DIR="" WEIGHTS="" NAME=plain)
target_link_libraries(snippets PRIVATE agd::precompiled agd_matio agd_opencv Eigen3::Eigen)

if(AGD_INSTALL AND AGD_PROGRAMS AND CMAKE_BUILD_TYPE STREQUAL Release)
  foreach(route git installed)
    add_test(NAME ${route}_route COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/packaging/try-route ${route} ${PROJECT_BINARY_DIR})
    set_tests_properties(${route}_route PROPERTIES ENVIRONMENT CXX=${CMAKE_CXX_COMPILER})
  endforeach()
  set_tests_properties(git_route PROPERTIES COST 25)
endif()

add_subdirectory(cuda)

add_custom_target(tests DEPENDS model_tests library_tests wide_tests snippets emulated_cuda_tests $<TARGET_NAME_IF_EXISTS:cuda_tests>)
