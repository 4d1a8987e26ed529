ring_library = shared_library('wirefft-ring', 'ring.c', 'gpu.c',
  include_directories: includes, dependencies: libdl, version: '1.1.0', install: true)
ring_reader = declare_dependency(link_with: ring_library, include_directories: '.')
install_headers('wirefft-ring.h')
import('pkgconfig').generate(ring_library, description: 'Reads the rows of a wirefft output shm:NAME or gpu:NAME')
# Users look for examples in examples/, and the manual links to them as they lie in the source.
foreach source, name : {'example.c': 'read-ring.c', 'range_doppler.py': 'range_doppler.py'}
  install_data(source, rename: name, install_dir: doc_folder / 'examples')
  install_symlink(source, pointing_to: '../examples' / name, install_dir: doc_folder / 'reader')
endforeach
install_data('wirefft-ring.h', install_dir: doc_folder / 'reader')
executable('ring-example', 'example.c', dependencies: ring_reader)
