project('agd', 'cpp', version: '0.1.0', license: 'MIT', meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2', 'unity=on', 'unity_size=99'])

add_project_arguments('-DAGD_VERSION="@0@"'.format(meson.project_version()),
  '-DAGD_SOURCE_DIR="@0@"'.format(meson.project_source_root()), language: 'cpp')

agd_dep = declare_dependency(include_directories: 'include', dependencies: dependency('threads'))
meson.override_dependency('agd', agd_dep)
agd_precompiled_dep = declare_dependency(dependencies: agd_dep, compile_args: '-DAGD_PRECOMPILED',
  link_with: static_library('agd_precompiled', 'src/precompiled.cpp', dependencies: agd_dep, build_by_default: false))
meson.override_dependency('agd-precompiled', agd_precompiled_dep)
agd_cuda_dep = dependency('', required: false)
agd_nccl_dep = dependency('', required: false)
if get_option('cuda')
  subdir('cuda')
endif
if meson.is_subproject()
  subdir_done()
endif

webp = dependency('libwebp', required: false)
agd_io_dep = declare_dependency(compile_args: webp.found() ? '-DAGD_WEBP' : [],
  dependencies: [agd_dep, webp, dependency('libpng'), dependency('zlib'), dependency('libzip'), dependency('nlohmann_json'), dependency('stb').partial_dependency(compile_args: true)])
mpi = dependency('mpi', language: 'cpp', required: get_option('mpi'), include_type: 'system')
agd_mpi_dep = mpi.found() ? [declare_dependency(dependencies: mpi, compile_args: ['-DAGD_MPI', '-DOMPI_SKIP_MPICXX']), agd_nccl_dep] : []
eigen = dependency('eigen3', include_type: 'system')
cli11 = dependency('CLI11')
matio = dependency('matio', include_type: 'system')

program_needs = declare_dependency(include_directories: 'examples/common', dependencies: [agd_precompiled_dep, agd_io_dep, agd_cuda_dep, agd_mpi_dep, cli11])
program_parts = static_library('program_parts', dependencies: program_needs, sources: [
  'examples/common/convert.cpp',
  'examples/common/html.cpp',
  'examples/common/program.cpp',
  'examples/common/run_options.cpp',
])
agdnet = executable('agdnet', dependencies: [program_needs, eigen], link_with: program_parts, link_language: 'cpp', sources: [
  'examples/agdnet/bench.cpp',
  'examples/agdnet/check.cpp',
  'examples/agdnet/demo.cpp',
  'examples/agdnet/eval.cpp',
  'examples/agdnet/main.cpp',
  'examples/agdnet/predict.cpp',
  'examples/agdnet/synth.cpp',
  'examples/agdnet/train.cpp',
  'examples/agdnet/train_options.cpp',
])
cats = executable('cats', dependencies: [program_needs, matio], link_with: program_parts, link_language: 'cpp', sources: [
  'examples/cats/bench.cpp',
  'examples/cats/eval.cpp',
  'examples/cats/main.cpp',
  'examples/cats/match.cpp',
  'examples/cats/train.cpp',
])

google_benchmark = dependency('benchmark', required: false)
if google_benchmark.found()
  onednn = meson.get_compiler('cpp').find_library('dnnl', required: false)
  executable('layer_benchmarks', 'bench/main.cpp', 'bench/conv.cpp', 'bench/layers.cpp', onednn.found() ? 'bench/onednn.cpp' : [],
    cpp_args: onednn.found() ? '-DAGD_ONEDNN' : [], dependencies: [agd_precompiled_dep, agd_cuda_dep, cli11, google_benchmark, onednn, dependency('openmp', required: false)], build_by_default: false)
endif

subdir('tests')
