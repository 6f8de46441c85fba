doctest = declare_dependency(include_directories: '.', dependencies: dependency('doctest'),
  compile_args: ['-DDOCTEST_CONFIG_SUPER_FAST_ASSERTS', '-DAGD_SOURCE_DIR="@0@"'.format(meson.project_source_root())])
support = static_library('test_support', 'main.cpp', 'other_stb.cpp', dependencies: doctest, override_options: 'unity=off')

library_tests = executable('library_tests', dependencies: [agd_precompiled_dep, doctest], link_with: support, sources: [
  'library/core_test.cpp',
  'library/gradient_test.cpp',
  'library/kernels_test.cpp',
  'library/nn_test.cpp',
  'library/ops_test.cpp',
  'library/tape_test.cpp',
])
wide_tests = executable('wide_tests', 'library/kernels_test.cpp', dependencies: [agd_dep, doctest], link_with: support,
  cpp_args: ['-DAGD_PORTABLE_LANES=16', '-Wno-psabi'])
model_tests = executable('model_tests', dependencies: [agd_precompiled_dep, agd_io_dep, doctest, eigen, matio, opencv], link_with: support,
  cpp_args: ['-DAGD_PROGRAMS="@0@"'.format(meson.project_build_root())] + (mpi.found() ? ['-DAGD_MPIRUN="mpirun"'] : []), sources: [
  'examples_test.cpp',
  'fuzz/parsers_test.cpp',
  'semantic/data_test.cpp',
  'semantic/program_test.cpp',
  'semantic/reference_test.cpp',
  'stereo/augment_test.cpp',
  'stereo/data_program_test.cpp',
  'stereo/data_set_test.cpp',
  'stereo/depth_test.cpp',
  'stereo/images_test.cpp',
  'stereo/matcher_test.cpp',
  'stereo/pipeline_test.cpp',
  'stereo/protocols_test.cpp',
  'stereo/program_test.cpp',
  'stereo/pytorch_test.cpp',
  'stereo/real_data_test.cpp',
  'stereo/reference_test.cpp',
  'stereo/stereo_test.cpp',
  'stereo/threads_test.cpp',
  'stereo/train_program_test.cpp',
  'stereo/trainer_test.cpp',
  'stereo/weights_test.cpp',
])

test('library', library_tests, timeout: 600)
test('wide_vectors', wide_tests, timeout: 600)
test('stereo', model_tests, args: '--test-case-exclude=real data*,cats*', depends: [agdnet, examples], timeout: 600)
test('semantic', model_tests, args: '--test-case=cats*', depends: cats, timeout: 600)
test('real_data', model_tests, args: '--test-case=real data*', timeout: 1200)

cuda_cases = files('cuda/device_test.cpp', 'cuda/network_test.cpp', 'cuda/ops_test.cpp')
sanitizers = ['-fsanitize=address,undefined', '-fno-sanitize-recover=all']
test('emulated_cuda', executable('emulated_cuda_tests', cuda_cases,
  'cuda/emulation/back_end.cpp', 'cuda/emulation/emulation_test.cpp', 'cuda/emulation/grid.cpp',
  'cuda/emulation/libraries.cpp', 'cuda/emulation/runtime.cpp',
  include_directories: ['cuda/emulation', '../cuda', '../cuda/include'], dependencies: [agd_io_dep, doctest],
  link_with: support, cpp_args: sanitizers, link_args: sanitizers, override_options: 'optimization=0'), timeout: 600)
