foreach name : ['base', 'sequencer']
  program = executable('test_' + name, 'test_' + name + '.c', dependencies: [core, cmocka])
  test(name, program, timeout: 900)
endforeach
