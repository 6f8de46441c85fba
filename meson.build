project('agd', 'cpp', version: '0.1.0', license: 'MIT', meson_version: '>=1.0',
  default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false', 'warning_level=2', 'unity=on', 'unity_size=99'])

where = {'weightsdir': meson.project_source_root() / 'weights'}
agd_dep = declare_dependency(include_directories: 'include', dependencies: dependency('threads'), variables: where)
meson.override_dependency('agd', agd_dep)

io_needs = []
has_io = true
foreach name : ['libpng', 'zlib', 'libzip', 'nlohmann_json', 'stb']
  found = dependency(name, required: not meson.is_subproject(), include_type: 'system')
  has_io = has_io and found.found()
  io_needs += name == 'stb' and found.found() ? found.partial_dependency(compile_args: true) : found
endforeach
webp = dependency('libwebp', required: false)
agd_io_dep = declare_dependency(dependencies: [agd_dep, io_needs, webp], compile_args: webp.found() ? '-DAGD_WEBP' : [], variables: where)
if has_io
  meson.override_dependency('agd-io', agd_io_dep)
endif

base = has_io ? agd_io_dep : agd_dep
agd_precompiled_dep = declare_dependency(dependencies: base, compile_args: '-DAGD_PRECOMPILED', variables: where,
  link_with: static_library('agd_precompiled', 'src/kernels.cpp', 'src/agdnet.cpp', has_io ? 'src/matcher.cpp' : [],
    cpp_args: '-DAGD_PRECOMPILED', dependencies: base, override_options: ['cpp_std=c++20', 'optimization=2', 'unity=off'],
    build_by_default: false))
meson.override_dependency('agd-precompiled', agd_precompiled_dep)
agd_cuda_dep = dependency('', required: false)
agd_nccl_dep = dependency('', required: false)
if get_option('cuda')
  subdir('cuda')
endif
if meson.is_subproject()
  subdir_done()
endif

mpi = dependency('mpi', language: 'cpp', required: get_option('mpi'), include_type: 'system')
agd_mpi_dep = mpi.found() ? [declare_dependency(dependencies: mpi, compile_args: ['-DAGD_MPI', '-DOMPI_SKIP_MPICXX']), agd_nccl_dep] : []
eigen = dependency('eigen3', include_type: 'system')
cli11 = dependency('CLI11')
matio = dependency('matio', include_type: 'system')

program_needs = declare_dependency(include_directories: 'examples/common', dependencies: [agd_precompiled_dep, agd_io_dep, agd_cuda_dep, agd_mpi_dep, cli11])
program_parts = static_library('program_parts', dependencies: program_needs,
  cpp_args: '-DAGD_VERSION="@0@"'.format(meson.project_version()), sources: [
  'examples/common/convert.cpp',
  'examples/common/html.cpp',
  'examples/common/program.cpp',
  'examples/common/run_options.cpp',
])
agdnet = executable('agdnet', dependencies: [program_needs, eigen], link_with: program_parts, link_language: 'cpp',
  cpp_args: '-DAGD_WEIGHTS_FROM_PROGRAM="@0@"'.format(where['weightsdir']), sources: [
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

opencv = declare_dependency(compile_args: '-isystem/usr/include/opencv4', dependencies: meson.get_compiler('cpp').find_library('opencv_core'))
examples = []
foreach name : ['gradients', 'new_op', 'point_cloud', 'replace_sgbm', 'tiny_network']
  examples += executable(name, 'examples' / name + '.cpp', dependencies: [agd_precompiled_dep, eigen, opencv])
endforeach

google_benchmark = dependency('benchmark', required: false)
if google_benchmark.found()
  onednn = meson.get_compiler('cpp').find_library('dnnl', required: false)
  executable('layer_benchmarks', 'bench/main.cpp', 'bench/conv.cpp', 'bench/layers.cpp', onednn.found() ? 'bench/onednn.cpp' : [],
    cpp_args: onednn.found() ? '-DAGD_ONEDNN' : [], dependencies: [agd_precompiled_dep, agd_cuda_dep, cli11, google_benchmark, onednn, dependency('openmp', required: false)], build_by_default: false)
endif

subdir('tests')
