ring_library = shared_library('wirefft-ring', 'ring.c', 'gpu.c',
  include_directories: includes, dependencies: libdl, version: '1.1.0', install: true)
ring_reader = declare_dependency(link_with: ring_library, include_directories: '.')
install_headers('wirefft-ring.h')
import('pkgconfig').generate(ring_library, description: 'Reads the rows of a wirefft output shm:NAME or gpu:NAME')
install_data('example.c', 'range_doppler.py', 'wirefft-ring.h', install_dir: doc_folder / 'reader')
executable('ring-example', 'example.c', dependencies: ring_reader)
