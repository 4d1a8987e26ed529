# Copied into the build too, where the program looks first.
foreach name : ['ata', 'chdr', 'chime', 'dca1000', 'dsa110', 'grex', 'lofar', 'lwa-drx',
                'meerkat-feng', 'netsdr', 'rtp']
  import('fs').copyfile(name + '.conf', install: true, install_dir: data_folder / 'presets')
endforeach
