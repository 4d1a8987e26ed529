# Copied into the build too, where the program looks first.
foreach name : ['chdr', 'dca1000', 'netsdr', 'rtp']
  configure_file(input: name + '.conf', output: '@PLAINNAME@', copy: true,
    install: true, install_dir: data_folder / 'presets')
endforeach
