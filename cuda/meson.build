add_languages('cuda', native: false)
toolkit = dependency('cuda', version: '>=12', modules: ['cudart_static', 'cudnn', 'cublasLt', 'nvrtc'], include_type: 'system')
cuda_headers = include_directories('include')
frontend = get_option('cudnn_frontend') == '' ? [] : ['-isystem', get_option('cudnn_frontend')]

agd_cuda = static_library('agd_cuda',
  'attention.cu', 'conv.cu', 'cost_volume.cu', 'criss_cross.cu', 'functors.cu', 'matmul.cu', 'scenes.cu', 'soft_argmin.cu',
  'transfers.cu', 'upsample.cu', 'cublas.cpp', 'cudnn.cpp', 'queue.cpp',
  include_directories: cuda_headers, dependencies: [agd_dep, toolkit], override_options: 'unity=off',
  cpp_args: frontend + ['-DCUDNN_FRONTEND_SKIP_JSON_LIB'],
  cuda_args: ['-std=c++20', '--expt-relaxed-constexpr', '-Xptxas=--warn-on-spills',
    '-gencode=arch=compute_80,code=sm_80', '-gencode=arch=compute_89,code=sm_89',
    '-gencode=arch=compute_90,code=sm_90', '-gencode=arch=compute_90,code=compute_90'])
agd_cuda_dep = declare_dependency(link_with: agd_cuda, include_directories: cuda_headers, compile_args: '-DAGD_CUDA',
  dependencies: [agd_dep, toolkit])
meson.override_dependency('agd-cuda', agd_cuda_dep)

nccl = dependency('cuda', modules: ['nccl'], required: false, include_type: 'system')
if nccl.found()
  agd_nccl_dep = declare_dependency(compile_args: '-DAGD_NCCL', dependencies: [agd_cuda_dep, nccl],
    link_with: static_library('agd_nccl', 'nccl/team.cpp', dependencies: [agd_cuda_dep, nccl]))
endif
