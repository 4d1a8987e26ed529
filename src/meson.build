# What the CUDA module shares with the program.
base_sources = files(
  'base/address.c', 'base/affinity.c', 'base/wakeup.c', 'base/clock.c', 'base/counters.c',
  'base/spectrum.c',
  'base/error.c', 'base/format.c', 'base/histogram.c', 'base/log.c', 'base/memory.c',
  'base/memory_limit.c',
  'base/product.c', 'base/quantity.c', 'base/ranges.c', 'base/row.c', 'base/segment.c', 'base/text.c',
  'base/thread.c', 'base/temp_file.c', 'base/file_use.c',
  'engine/engine.c', 'engine/stream_use.c', 'engine/transfer.c',
)
base_library = static_library('base', base_sources,
  include_directories: includes, pic: true, gnu_symbol_visibility: 'hidden')

core_sources = files(
  'base/channels.c', 'base/installed.c', 'base/json.c', 'base/tx_socket.c',
  'config/assign.c', 'config/config.c', 'config/export.c', 'config/key_origin.c', 'config/keys.c', 'config/load.c',
  'config/lookup.c', 'config/prescan.c', 'config/print.c', 'config/rules.c', 'config/syntax.c',
  'config/channels.c', 'config/iq.c', 'config/tune.c', 'config/presets.c', 'config/started.c', 'config/value.c',
  'protocol/probe.c', 'protocol/counter.c', 'protocol/gnuradio.c', 'protocol/protocol.c',
  'protocol/header_check.c', 'protocol/origin.c', 'protocol/raw.c', 'protocol/spead.c', 'protocol/vdif.c', 'protocol/vita49.c',
  'protocol/vita49_context.c',
  'protocol/vita49_header.c',
  'capture/capture.c', 'capture/fragments.c', 'capture/block_writer.c', 'capture/seek.c',
  'capture/link.c', 'capture/markers.c', 'capture/packet_file.c', 'capture/pcap_file.c',
  'capture/pcap_live.c', 'capture/context_scan.c', 'capture/reader.c', 'capture/reread.c',
  'capture/ring.c',
  'capture/source.c', 'capture/pcap_reader.c', 'capture/pcap_reader_file.c', 'capture/udp.c',
  'capture/udp_socket.c', 'capture/udp_url.c', 'capture/arrival.c', 'capture/mirror.c',
  'capture/bad_checksums.c', 'capture/filter.c', 'capture/lookahead.c', 'capture/read_pool.c',
  'capture/connection.c', 'capture/radio.c', 'capture/rtl_tcp.c', 'capture/tcp.c',
  'capture/fixed_packets.c', 'capture/udp_batch.c', 'capture/udp_round.c',
    'capture/recording/blue.c', 'capture/recording/checksum.c', 'capture/recording/foreign.c',
  'capture/recording/gapped.c', 'capture/recording/members.c', 'capture/recording/name.c',
  'capture/recording/name_recorders.c', 'capture/recording/name_words.c', 'capture/recording/recording.c',
  'capture/recording/sdriq.c', 'capture/recording/dada.c', 'capture/recording/guppi.c',
  'capture/recording/sequence.c', 'capture/recording/telescope.c', 'capture/recording/sigmf.c', 'capture/recording/sigmf_captures.c',
  'capture/recording/sigmf_members.c', 'capture/recording/sigmf_meta.c', 'capture/recording/sigmf_snapshot.c',
  'capture/recording/source.c', 'capture/recording/wav.c', 'capture/recording/wav_chunks.c',
  'capture/recording/wav_format.c',
  'sequencer/acquire.c', 'sequencer/acquire_queue.c', 'sequencer/align.c', 'sequencer/collision.c',
  'sequencer/describe.c', 'sequencer/estimate.c', 'sequencer/events.c', 'sequencer/headerless.c',
  'sequencer/held.c', 'sequencer/intake.c', 'sequencer/owners.c', 'sequencer/placer.c',
  'sequencer/probation.c', 'sequencer/probe.c', 'sequencer/repack.c', 'sequencer/router.c',
  'sequencer/seq_state.c', 'sequencer/sequencer.c', 'sequencer/channel_groups.c', 'sequencer/signals.c', 'sequencer/substream.c',
  'sequencer/substream_table.c', 'sequencer/timebase.c', 'sequencer/timestamps.c',
  'sequencer/record_clock.c', 'sequencer/record_pauses.c', 'sequencer/shots.c',
  'sequencer/admission.c', 'sequencer/untracked.c', 'sequencer/unwrap.c',
  'engine/choose.c', 'engine/device_nodes.c',
  'output/csv.c',  'output/event.c', 'output/feed.c', 'output/fil.c', 'output/fil_header.c', 'output/gap_filler.c',
  'output/retention.c', 'output/output_stats.c', 'output/naming.c', 'output/path_check.c', 'output/pattern.c',
  'output/npy.c', 'output/npy_header.c',
  'output/null.c', 'output/peaks.c', 'output/output.c', 'output/pipe.c', 'output/quantiser.c', 'output/queue.c',
  'output/row_desc.c', 'output/row_levels.c', 'output/shm.c', 'output/shm_ring.c',
  'output/sidecar.c', 'output/waterfall.c', 'output/chunk_flags.c', 'output/difi.c', 'output/iq_file.c',
  'output/sigmf_meta.c',
  'output/writer.c', 'output/file_series.c', 'output/json_file.c', 'output/syncer.c',
  'detect/bin_limits.c', 'detect/channel_gaps.c', 'detect/detect_sink.c', 'detect/detector.c', 'detect/first_floor.c',
  'detect/floor.c', 'detect/match.c', 'detect/noise.c', 'detect/patches.c', 'detect/profile.c',
  'detect/sidelobes.c', 'detect/track.c', 'detect/tracker.c',
  'snapshot/sigmf_writer.c', 'snapshot/meta.c', 'snapshot/samples.c', 'snapshot/snapshots.c',
  'snapshot/dump.c', 'snapshot/writer.c',
  'slice/join.c', 'slice/manifest.c', 'slice/parts.c', 'slice/splice.c',
  'analysis/analysis.c', 'analysis/gate.c', 'analysis/levels.c', 'analysis/output.c', 'analysis/plan.c',
  'analysis/packet_log.c', 'analysis/tuner.c', 'analysis/tuning_plan.c', 'analysis/mixer.c', 'analysis/batch_gaps.c', 'analysis/channel_plan.c', 'analysis/row_notes.c',
  'analysis/resources.c', 'analysis/sample_ring.c', 'analysis/transform.c', 'analysis/window.c',
  'pipeline/batcher.c', 'pipeline/blocks.c', 'pipeline/boundaries.c', 'pipeline/builder.c',
  'pipeline/dispatcher.c', 'pipeline/drain.c', 'pipeline/jobs.c', 'pipeline/outputs.c',
  'pipeline/pipeline.c', 'pipeline/rate_meter.c', 'pipeline/recorder.c', 'pipeline/scheduler.c',
  'pipeline/overload.c', 'pipeline/segments.c', 'pipeline/uploads.c',
  'tools/inspect/analyse.c', 'tools/inspect/arrangement.c', 'tools/inspect/board.c', 'tools/inspect/counters.c',
  'tools/inspect/edges.c', 'tools/inspect/examine.c', 'tools/inspect/flow_group.c', 'tools/inspect/gather.c',
  'tools/inspect/inspect.c', 'tools/inspect/numbering.c', 'tools/inspect/predictor.c', 'tools/inspect/preset_fit.c',
  'tools/inspect/print.c', 'tools/inspect/proposal.c', 'tools/inspect/rate.c', 'tools/inspect/samples.c',
  'tools/inspect/status.c', 'tools/inspect/words.c', 'tools/inspect/wraps.c',
  'tools/sender/replay.c', 'tools/sender/schedule.c', 'tools/sender/sender.c',
  'tools/bench/bare.c', 'tools/bench/bench.c', 'tools/bench/generator.c', 'tools/bench/memory_source.c', 'tools/bench/report.c',
  'tools/bench/one_channel.c', 'tools/bench/sent_samples.c', 'tools/bench/trial.c', 'tools/bench/verify_iq.c', 'tools/bench/verify.c', 'tools/bench/veth.c', 'tools/bench/workload.c',
  'tools/check/check.c', 'tools/check/engine.c', 'tools/check/findings.c', 'tools/check/folders.c', 'tools/check/network.c',
  'service/client.c', 'service/control.c', 'service/diagnosis.c', 'service/interrupts.c',
  'service/host_check.c', 'service/listener.c', 'service/metrics.c', 'service/notify.c', 'service/status.c',
  'service/routes.c', 'service/service.c', 'service/status_json.c', 'service/summary.c',
  'service/view.c',
  'service/scans.c', 'service/streams.c', 'service/watchdog.c',
  'tools/top/screen.c', 'tools/top/top.c',
)
cpu_sources = files(
  'engine/cpu/cpu.c', 'engine/cpu/packed.c', 'engine/cpu/place.c', 'engine/cpu/planner.c',
  'engine/cpu/reduce.c', 'engine/cpu/reducer.c', 'engine/cpu/transform.c', 'engine/cpu/unpack.c',
  'engine/cpu/channels.c', 'engine/cpu/gather.c', 'engine/cpu/iq.c', 'engine/cpu/tuner.c',
)
steps = []
foreach line : fs.read('engine/steps.def').split('\n')
  if line.startswith('STEP(')
    steps += line.substring(5).split(',')[0]
    cpu_sources += files('engine/cpu/steps' / steps[-1] + '.c')
  endif
endforeach
core_sources += custom_target('page.c', output: 'page.c', capture: true,
    input: files('../web/index.html', '../web/page.css', '../web/scripts/client.js',
    '../web/scripts/controls.js', '../web/scripts/events.js', '../web/scripts/export.js',
    '../web/scripts/format.js', '../web/scripts/levels.js', '../web/scripts/main.js',
    '../web/scripts/markers.js', '../web/scripts/plot.js', '../web/scripts/reference.js',
    '../web/scripts/rows.js', '../web/scripts/spectrum.js', '../web/scripts/status.js',
    '../web/scripts/traces.js', '../web/scripts/view.js',
    '../web/scripts/waterfall.js'),
  command: [find_program('../web/embed'), '@INPUT@'])
if get_option('fftw')
  core_sources += cpu_sources
endif
# The test signal is made before any thread starts, and ThreadSanitizer would make that take seconds.
waveform_library = static_library('waveform', 'tools/sender/waveform.c', c_args: '-fno-sanitize=thread',
  include_directories: includes, dependencies: libraries)
core = declare_dependency(
  link_with: [
    static_library('core', core_sources, link_whole: waveform_library,
      include_directories: includes, dependencies: libraries),
    base_library,
  ],
  include_directories: includes, dependencies: libraries)

cli_sources = files(
  'cli/arguments.c', 'cli/bench.c', 'cli/check.c', 'cli/inspect.c', 'cli/join.c', 'cli/keys.c',
  'cli/main.c', 'cli/presets.c', 'cli/remote.c', 'cli/run.c', 'cli/send.c', 'cli/status_text.c',
)
