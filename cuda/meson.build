# Meson's own CUDA support misses header changes and cannot link the runtime statically, so the
# kernels are custom targets and everything else is plain C.
nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
have_cuda = nvcc.found()
if not have_cuda
  subdir_done()
endif

# nvcc on the PATH may be a link or a wrapper. A dry run names the toolkit's real folder.
toolkit = '/usr'
foreach line : run_command(nvcc, '--dryrun', '-c', '-x', 'cu', '/dev/null', check: true).stderr().split('\n')
  if line.startswith('#$ TOP=')
    toolkit = run_command('realpath', line.split('=')[1].strip(), check: true).stdout().strip()
  endif
endforeach
# NVIDIA's installers have lib64 and conda has lib. Debian's toolkit lies on the default paths.
cuda_library_folder = ''
foreach folder : toolkit == '/usr' ? [] : [toolkit / 'lib', toolkit / 'lib64']
  if fs.is_file(folder / 'libcudart_static.a')
    cuda_library_folder = folder
  endif
endforeach
search = cuda_library_folder == '' ? [] : [cuda_library_folder]
cuda_libraries = [
  declare_dependency(compile_args: toolkit == '/usr' ? [] : ['-isystem', toolkit / 'include']),
  cc.find_library('cudart_static', dirs: search),
  cc.find_library('cufft', dirs: search),
  cc.find_library('stdc++'),
  cc.find_library('rt', required: false),
  libdl, threads, maths,
]
cuda_link_args = ['-Wl,--exclude-libs,ALL']

# Code for X.y also runs on X.z above it, so each generation from Pascal on needs only its first.
# Jetson Orin (8.7) is the exception, and needs its own.
architectures = get_option('gpu_architectures')
if architectures.length() == 0
  supported = run_command(nvcc, '--list-gpu-code', check: true).stdout().split()
  generation = 0
  foreach number : range(60, 300)
    if 'sm_@0@'.format(number) in supported and (number / 10 != generation or number == 87)
      architectures += number.to_string()
      generation = number / 10
    endif
  endforeach
endif
nvcc_arguments = ['-O3', '-lineinfo', '-std=c++17', '-Xcompiler=-fPIC,-fvisibility=hidden,-Wall',
                  '-Wno-deprecated-gpu-targets', '-I' + (meson.project_source_root() / 'src')]
# The driver compiles PTX for any GPU of that architecture or later that has no code of its own.
foreach number : architectures
  has_ptx = number in [architectures[0], architectures[-1]]
  code = has_ptx ? '[sm_@0@,compute_@0@]' : 'sm_@0@'
  nvcc_arguments += ('-gencode=arch=compute_@0@,code=' + code).format(number)
endforeach
if get_option('werror')
  nvcc_arguments += ['-Werror=all-warnings', '-Xcompiler=-Werror']
endif

nvcc_arguments += '-I' + meson.current_source_dir()
cuda_sources = files('copies.c', 'device.c', 'engine.c', 'reducer.c', 'scratch.c', 'transform.c', 'tuner.c',
  'upload.c')
kernels = ['filter', 'fused', 'iq', 'place', 'reduce', 'tune']
foreach step : steps
  if fs.is_file('steps' / step + '.c')
    cuda_sources += files('steps' / step + '.c')
  else
    kernels += 'steps' / step
  endif
endforeach
foreach kernel : kernels
  name = kernel.underscorify()
  cuda_sources += custom_target(name + '.cu',
    input: kernel + '.cu', output: name + '.o', depfile: name + '.d',
    command: [nvcc, nvcc_arguments, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'])
endforeach
