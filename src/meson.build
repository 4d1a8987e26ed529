# What the CUDA module shares with the program.
base_sources = files(
  'base/address.c', 'base/affinity.c', 'base/bell.c', 'base/clock.c', 'base/counters.c',
  'base/error.c', 'base/format.c', 'base/histogram.c', 'base/log.c', 'base/memory.c',
  'base/product.c', 'base/quantity.c', 'base/ranges.c', 'base/row.c', 'base/text.c',
  'base/thread.c',
  'engine/engine.c', 'engine/transfer.c',
)
base_library = static_library('base', base_sources,
  include_directories: includes, pic: true, gnu_symbol_visibility: 'hidden')

core_sources = files(
  'base/json.c',
  'config/assign.c', 'config/config.c', 'config/export.c', 'config/keys.c', 'config/load.c',
  'config/lookup.c', 'config/prescan.c', 'config/print.c', 'config/rules.c', 'config/syntax.c',
  'config/value.c',
  'protocol/choice.c', 'protocol/counter.c', 'protocol/gnuradio.c', 'protocol/protocol.c',
  'protocol/raw.c', 'protocol/spead.c', 'protocol/vdif.c', 'protocol/vita49.c',
  'protocol/vita49_context.c',
  'capture/capture.c', 'capture/fragments.c', 'capture/intake.c', 'capture/leap.c',
  'capture/link.c', 'capture/marks.c', 'capture/packet_file.c', 'capture/pcap_file.c',
  'capture/pcap_live.c', 'capture/preview.c', 'capture/reader.c', 'capture/ring.c',
  'capture/source.c', 'capture/tap.c', 'capture/tap_file.c', 'capture/udp.c',
  'capture/udp_socket.c',
  'capture/recording/name.c', 'capture/recording/recording.c', 'capture/recording/sigmf.c',
  'capture/recording/sigmf_meta.c', 'capture/recording/source.c', 'capture/recording/wav.c',
  'placement/admit.c', 'placement/describe.c', 'placement/doubt.c', 'placement/held.c',
  'placement/lane.c', 'placement/opening.c', 'placement/recognise.c', 'placement/rival.c',
  'placement/roster.c', 'placement/sequencer.c', 'placement/squeeze.c', 'placement/start_time.c',
  'placement/study.c', 'placement/track.c', 'placement/waiting.c',
  'engine/choose.c',
  'output/csv.c', 'output/draft.c', 'output/event.c', 'output/fil.c', 'output/fil_header.c',
  'output/keep.c', 'output/ledger.c', 'output/naming.c', 'output/npy.c', 'output/npy_header.c',
  'output/null.c', 'output/output.c', 'output/pipe.c', 'output/quantiser.c', 'output/queue.c',
  'output/series.c', 'output/shm.c', 'output/shm_ring.c', 'output/sidecar.c', 'output/view.c',
  'output/writer.c',
  'detect/detector.c', 'detect/floor.c', 'detect/lookout.c',
  'snapshot/album.c', 'snapshot/meta.c', 'snapshot/samples.c', 'snapshot/snapshots.c',
  'snapshot/take.c', 'snapshot/writer.c',
  'slice/join.c', 'slice/manifest.c', 'slice/parts.c', 'slice/splice.c',
  'pipeline/blocks.c', 'pipeline/cuts.c', 'pipeline/dispatcher.c', 'pipeline/drain.c',
  'pipeline/framer.c', 'pipeline/holes.c', 'pipeline/issue.c', 'pipeline/issuer.c',
  'pipeline/jobs.c', 'pipeline/levels.c', 'pipeline/notes.c', 'pipeline/outputs.c',
  'pipeline/peaks.c', 'pipeline/pipeline.c', 'pipeline/plan.c', 'pipeline/provision.c',
  'pipeline/recorder.c', 'pipeline/window.c',
  'inspect/examine.c', 'inspect/gather.c', 'inspect/header.c', 'inspect/inspect.c',
  'inspect/print.c', 'inspect/proposal.c', 'inspect/rate.c', 'inspect/samples.c',
  'sender/outlet.c', 'sender/replay.c', 'sender/schedule.c', 'sender/sender.c', 'sender/waveform.c',
  'bench/bare.c', 'bench/bench.c', 'bench/firehose.c', 'bench/memory_source.c', 'bench/report.c',
  'bench/trial.c', 'bench/witness.c', 'bench/workload.c',
  'check/check.c', 'check/engine.c', 'check/findings.c', 'check/folders.c', 'check/network.c',
  'service/client.c', 'service/control.c', 'service/diagnosis.c', 'service/interrupts.c',
  'service/listener.c', 'service/metrics.c', 'service/notify.c', 'service/reading.c',
  'service/routes.c', 'service/service.c', 'service/status.c', 'service/summary.c',
  'service/vitals.c',
  'top/screen.c', 'top/top.c',
)
cpu_sources = files(
  'engine/cpu/cpu.c', 'engine/cpu/planner.c', 'engine/cpu/reduce.c', 'engine/cpu/timeline.c',
  'engine/cpu/transform.c', 'engine/cpu/unpack.c',
)
core_sources += custom_target('page.c', output: 'page.c', capture: true,
  input: ['../web/index.html', '../web/page.css', '../web/main.js', '../web/plots.js'],
  command: [find_program('../web/embed'),
            'html', '@INPUT0@', 'css', '@INPUT1@', 'main_js', '@INPUT2@', 'plots_js', '@INPUT3@'])
if get_option('fftw')
  core_sources += cpu_sources
endif
core = declare_dependency(
  link_with: [
    static_library('core', core_sources, include_directories: includes, dependencies: libraries),
    base_library,
  ],
  include_directories: includes, dependencies: libraries)

cli_sources = files(
  'cli/arguments.c', 'cli/bench.c', 'cli/check.c', 'cli/inspect.c', 'cli/join.c', 'cli/keys.c',
  'cli/main.c', 'cli/remote.c', 'cli/run.c', 'cli/send.c', 'cli/status_text.c',
)
