libexec_folder = get_option('libexecdir') / 'wirefft'
install_data('make-gpu-nodes', install_dir: libexec_folder)

# systemd looks in lib/, whatever the architecture's libdir is.
foreach file, unit : {
  'wirefft.service': {'NAME': 'wirefft', 'LABEL': '', 'STATE': 'wirefft'},
  'wirefft@.service': {'NAME': '%i', 'LABEL': ' %i', 'STATE': 'wirefft/%i'},
}
  configure_file(input: 'wirefft.service.in', output: file,
    configuration: unit + {
      'BINDIR': get_option('prefix') / get_option('bindir'),
      'LIBEXECDIR': get_option('prefix') / libexec_folder,
      'DOCDIR': get_option('prefix') / doc_folder,
    },
    install_dir: 'lib/systemd/system')
endforeach
install_data('wirefft.sysusers', rename: 'wirefft.conf', install_dir: 'lib/sysusers.d')
install_data('60-wirefft.conf', install_dir: 'lib/sysctl.d')
