ring_library = shared_library('wirefft-ring', 'ring.c',
  include_directories: includes, version: '1.0.0', install: true)
ring_reader = declare_dependency(link_with: ring_library, include_directories: '.')
install_headers('wirefft-ring.h')
import('pkgconfig').generate(ring_library, description: 'Reads the rows of a wirefft output shm:NAME')
install_data('example.c', install_dir: doc_folder / 'examples', rename: 'read-ring.c')
executable('ring-example', 'example.c', dependencies: ring_reader)
