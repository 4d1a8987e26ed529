install_data('completion.bash', rename: 'wirefft',
  install_dir: get_option('datadir') / 'bash-completion' / 'completions')

# The manual pages are made of the program's own help, so they cannot fall behind it. A program with
# a sanitizer may not start outside the tests, nor one for another processor at all.
if get_option('b_sanitize') == 'none' and not meson.is_cross_build()
  foreach page, section : {'wirefft.1': '1', 'wirefft.conf.5': '5'}
    custom_target(page, output: page, capture: true,
      command: [find_program('make_manual.py'), wirefft, section],
      install: true, install_dir: get_option('mandir') / ('man' + section))
  endforeach
endif
