# Copied into the build too, where the program looks first.
foreach name : ['chdr', 'dca1000', 'netsdr', 'rtp']
  import('fs').copyfile(name + '.conf', install: true, install_dir: data_folder / 'presets')
endforeach
