foreach name, helpers : {
  'base': [],
  'blocks': [],
  'engines': ['engine_driver.c', 'engine_workload.c'],
  'overload': [],
  'reader': [],
  'sequencer': [],
  'simulation': ['scenario.c'],
  'stream_use': [],
}
  program = executable('test_' + name, 'test_' + name + '.c', helpers, dependencies: [core, cmocka])
  test(name, program, timeout: 600)
endforeach
