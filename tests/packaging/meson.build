project('user', 'cpp', default_options: ['cpp_std=c++20', 'optimization=2', 'debug=false'])

agd = dependency('agd-io', fallback: 'agd')
executable('user', 'main.cpp', dependencies: agd, cpp_args: '-DWEIGHTS="@0@"'.format(agd.get_variable('weightsdir')))
