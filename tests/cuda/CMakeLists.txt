set(cases device_test.cpp network_test.cpp ops_test.cpp)

# The back end's sources, compiled for the host and run under the sanitizers. This needs no CUDA.
agd_executable(emulated_cuda_tests ${cases} emulation/emulation_test.cpp)
add_library(cuda_emulation OBJECT emulation/back_end.cpp emulation/grid.cpp emulation/libraries.cpp emulation/runtime.cpp)
set_target_properties(cuda_emulation PROPERTIES UNITY_BUILD ON)
target_include_directories(cuda_emulation PUBLIC emulation ../../cuda ../../cuda/include)
target_compile_options(cuda_emulation PUBLIC -fsanitize=address -fno-sanitize-recover=all -g1
                       PRIVATE -fsanitize=undefined -O1 ${warnings})
target_compile_definitions(cuda_emulation PUBLIC AGD_PORTABLE_LANES=4) # The CPU is only the oracle here.
target_link_options(cuda_emulation PUBLIC -fsanitize=address,undefined)
target_link_libraries(cuda_emulation PUBLIC agd)
target_compile_options(emulated_cuda_tests PRIVATE -O0)
target_link_libraries(emulated_cuda_tests PRIVATE cuda_emulation agd_test_main agd::io)
add_test(NAME emulated_cuda COMMAND emulated_cuda_tests)
set_tests_properties(emulated_cuda PROPERTIES COST 50)

if(AGD_CUDA)
  agd_executable(cuda_tests ${cases} engines_test.cpp large_test.cpp)
  target_include_directories(cuda_tests PRIVATE ../../cuda)
  target_compile_options(cuda_tests PRIVATE -O0)
  target_link_libraries(cuda_tests PRIVATE agd::cuda $<TARGET_NAME_IF_EXISTS:agd::nccl> agd_test_main agd::io)
  add_test(NAME cudnn_engines COMMAND cuda_tests "--test-case=engines:*")
  add_test(NAME gpu COMMAND cuda_tests "--test-case=cuda:*")
  set_tests_properties(gpu PROPERTIES SKIP_REGULAR_EXPRESSION "CUDA is not available")
endif()
