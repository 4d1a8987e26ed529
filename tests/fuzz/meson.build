# Without -Dfuzz these are only compiled, so that they are linted and kept up to date.
foreach name : ['config', 'files', 'frames', 'metadata', 'packets', 'recordings']
  if get_option('fuzz')
    executable('fuzz-' + name, name + '.c', dependencies: core, link_args: '-fsanitize=fuzzer')
  else
    static_library('fuzz-' + name, name + '.c', dependencies: core)
  endif
endforeach
