project('wirefft', 'c',
  version: '0.2.0',
  meson_version: '>= 1.0.0',
  default_options: ['c_std=c11', 'warning_level=2', 'optimization=3', 'debug=true', 'b_lto=true'])

cc = meson.get_compiler('c')
add_project_arguments(
  '-D_GNU_SOURCE',
  '-Wconversion', '-Wshadow', '-Wformat=2', '-Wstrict-prototypes', '-Wmissing-prototypes', '-Wvla',
  # Ops tables fix their functions' parameters, and tables leave trailing fields zero.
  '-Wno-unused-parameter', '-Wno-missing-field-initializers',
  language: 'c')

if get_option('fuzz')
  add_project_arguments('-fsanitize=fuzzer-no-link', language: 'c')
endif

fs = import('fs')
threads = dependency('threads')
maths = cc.find_library('m')
libdl = cc.find_library('dl', required: false)
fftw = get_option('fftw') ? dependency('fftw3f') : declare_dependency()
libraries = [
  threads, maths, libdl, fftw,
  dependency('libpcap'), dependency('libconfig'), dependency('jansson'), dependency('libsystemd'),
  dependency('libmicrohttpd'), dependency('libarchive'), dependency('sndfile'), dependency('zlib'),
  dependency('nettle'),
]

module_folder = get_option('libdir') / 'wirefft'
data_folder = get_option('datadir') / 'wirefft'
build_config = configuration_data()
foreach name, folder : {'MODULE': module_folder, 'DATA': data_folder}
  build_config.set_quoted(name + '_FOLDER_FROM_PROGRAM', run_command(
    'realpath', '--canonicalize-missing', '--no-symlinks',
    '--relative-to=' + (get_option('prefix') / get_option('bindir')),
    get_option('prefix') / folder, check: true).stdout().strip())
endforeach
build_config.set_quoted('WIREFFT_VERSION', meson.project_version())
build_config.set10('HAVE_CPU_ENGINE', get_option('fftw'))
configure_file(output: 'build_config.h', configuration: build_config)
includes = include_directories('.', 'src')

subdir('src')
wirefft = executable('wirefft', cli_sources, dependencies: core, install: true)

subdir('cuda')
if have_cuda
  # Built beside the program, which looks for it there before it looks in the installed place.
  shared_module('wirefft-cuda', cuda_sources,
    name_prefix: '', include_directories: [includes, 'cuda'], dependencies: cuda_libraries,
    link_with: base_library, gnu_symbol_visibility: 'hidden', link_args: cuda_link_args,
    build_rpath: cuda_library_folder, install_rpath: get_option('toolkit_rpath') ? cuda_library_folder : '',
    install: true, install_dir: module_folder)
endif

soapy = dependency('SoapySDR', version: '>= 0.8', include_type: 'system', required: get_option('soapy'))
if soapy.found()
  shared_module('wirefft-soapy', 'soapy/soapy.c',
    name_prefix: '', include_directories: includes, dependencies: [soapy, threads, maths],
    link_with: base_library, gnu_symbol_visibility: 'hidden', install: true, install_dir: module_folder)
endif

doc_folder = get_option('datadir') / 'doc' / 'wirefft'
subdir('reader')
executable('ring-probe', 'tests/ring_probe.c', dependencies: [ring_reader, maths],
  include_directories: includes, link_with: base_library)

cmocka = dependency('cmocka', required: get_option('tests').require(get_option('fftw')))
if cmocka.found()
  shared_module('faulty-engine', 'tests/faulty_engine.c', cpu_sources,
    name_prefix: '', include_directories: includes, dependencies: [fftw, threads, maths],
    link_with: base_library, gnu_symbol_visibility: 'hidden')
  shared_module('faulty-libc', 'tests/faulty_libc.c',
    name_prefix: '', dependencies: libdl, override_options: 'b_sanitize=none')
  if soapy.found() and add_languages('cpp', required: false, native: false)
    shared_module('mock-radio', 'tests/mock_radio.cpp',
      name_prefix: '', dependencies: soapy, override_options: ['b_sanitize=none', 'b_lto=false'])
  endif
  subdir('tests/unit')
  subdir('tests/fuzz')
endif

# The manual keeps the layout of the source tree, so that its links hold.
install_data('README.md', 'CHANGELOG.md', install_dir: doc_folder)
install_subdir('docs', install_dir: doc_folder)
install_symlink('config', pointing_to: '../../wirefft/config', install_dir: doc_folder)
subdir('systemd')
subdir('shell')
subdir('presets')
install_subdir('config', install_dir: data_folder)
summary({'CUDA engine': have_cuda ? ' '.join(architectures) : false, 'CPU engine': get_option('fftw'),
  'SoapySDR': soapy.found()}, bool_yn: true)
