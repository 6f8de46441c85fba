find_package(doctest REQUIRED)
add_library(agd_test_main OBJECT main.cpp)
target_link_libraries(agd_test_main PUBLIC doctest::doctest)
target_include_directories(agd_test_main PUBLIC .)
target_compile_definitions(agd_test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

file(GLOB library_tests CONFIGURE_DEPENDS library/*.cpp)
agd_executable(library_tests ${library_tests})
target_link_libraries(library_tests PRIVATE agd::precompiled agd_test_main)
add_test(NAME library COMMAND library_tests)

# The portable kernels with sixteen lanes have the AVX-512 kernels' layout, which any CPU can thus test.
agd_executable(wide_tests library/kernels_test.cpp)
target_link_libraries(wide_tests PRIVATE agd_test_main)
target_compile_definitions(wide_tests PRIVATE AGD_PORTABLE_LANES=16)
target_compile_options(wide_tests PRIVATE -Wno-psabi)
add_test(NAME wide_vectors COMMAND wide_tests)

file(GLOB stereo_tests CONFIGURE_DEPENDS stereo/*.cpp)
agd_executable(stereo_tests ${stereo_tests} other_stb.cpp)
set_source_files_properties(other_stb.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_link_libraries(stereo_tests PRIVATE agd::precompiled agd_test_main agd::io Eigen3::Eigen)
target_compile_definitions(stereo_tests PRIVATE AGD_PROGRAM="$<TARGET_FILE:agdnet>")
if(MPI_FOUND)
  target_compile_definitions(stereo_tests PRIVATE AGD_MPIRUN="${MPIEXEC_EXECUTABLE}")
endif()
add_dependencies(stereo_tests agdnet)
add_test(NAME stereo COMMAND stereo_tests "--test-case-exclude=real data*")
add_test(NAME real_data COMMAND stereo_tests "--test-case=real data*")
set_tests_properties(real_data PROPERTIES RUN_SERIAL ON SKIP_REGULAR_EXPRESSION "assertions: +0 \\|")

add_subdirectory(cuda)

add_custom_target(tests DEPENDS stereo_tests library_tests wide_tests emulated_cuda_tests $<TARGET_NAME_IF_EXISTS:cuda_tests>)
