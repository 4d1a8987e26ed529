/* The table of all config keys, with their types, defaults, ranges and help texts. */
#include "config/keys.h"

#define AT(member) offsetof(struct config, member)
#define OUTPUT(member) offsetof(struct output_config, member)
#define FFT(at, member) ((at) + offsetof(struct fft_config, member))
#define CHOICES(...) .choices = ((const char *const[]){__VA_ARGS__, NULL})
#define RANGE(low, high) .min = (low), .max = (high)

// clang-format off
#define FIELD_KEYS(name, at, what) \
    {"input.header." name ".offset", KEY_INTEGER, (at) + offsetof(struct header_field, offset), NULL, \
     "Offset of " what " in the header, in bytes. Default 0.", RANGE(0, 65000)}, \
    {"input.header." name ".bytes", KEY_INTEGER, (at) + offsetof(struct header_field, bytes), NULL, \
     "Its width in bytes.", RANGE(1, 8)}, \
    {"input.header." name ".order", KEY_CHOICE, (at) + offsetof(struct header_field, order), "big", \
     "Its byte order.", CHOICES("big", "little")}, \
    {"input.header." name ".shift", KEY_INTEGER, (at) + offsetof(struct header_field, shift), NULL, \
     "Low bits of those bytes to discard.", RANGE(0, 63)}, \
    {"input.header." name ".bits", KEY_INTEGER, (at) + offsetof(struct header_field, bits), NULL, \
     "Bits to keep after the shift. Default: all.", RANGE(1, 64)}

/* Each output and the detector have these too, and inherit those that they do not set. */
#define FFT_KEYS(group, at) \
    {group "fft.size", KEY_INTEGER, FFT(at, size), "4096", "Length of the FFT; any even number from 8. With channelised input, the bins of each channel: 1 by default, or any even number.", \
     RANGE(1, 0x1p24)}, \
    {group "fft.length", KEY_INTEGER, FFT(at, length), NULL, \
     "Samples in a frame, which is padded with zeros to `size`. Default: `size`.", RANGE(2, 0x1p24)}, \
    {group "fft.window", KEY_WINDOW, FFT(at, window), "hann", \
     "Periodic window. The last three take a number: `kaiser 8.6`, `chebwin 100`, `tukey 0.25`.", \
     CHOICES("rect", "hann", "hamming", "blackmanharris", "flattop", "kaiser", "chebwin", "tukey")}, \
    {group "fft.overlap", KEY_NUMBER, FFT(at, overlap), "0", \
     "Share of a frame that the next one repeats, below 1.", RANGE(0, 1), .one_of = group "hop"}, \
    {group "fft.hop", KEY_INTEGER, FFT(at, hop), NULL, \
     "Samples from one frame's start to the next, in place of `overlap`.", RANGE(1, 0x1p30), \
     .one_of = group "hop"}, \
    {group "fft.taps", KEY_INTEGER, FFT(at, taps), "1", \
     "Above 1, a polyphase filter bank whose frames span `taps` times `size` samples.", \
     RANGE(1, MAX_TAPS)}, \
    {group "fft.detrend", KEY_CHOICE, FFT(at, detrend), NULL, \
     "`constant` takes each frame's mean off before the window. Default: `none`.", CHOICES("none", "constant")}, \
    {group "fft.scaling", KEY_CHOICE, FFT(at, scaling), "spectrum", "Power per bin, or per hertz.", \
     CHOICES("spectrum", "density")}, \
    {group "fft.calibration_db", KEY_CALIBRATION, FFT(at, calibration), "0", \
     "Added to every power: one value, one per signal, or `context` for the VITA reference level.", \
     DIMENSION_DB, RANGE(-300, 300)}, \
    {group "fft.max_missing", KEY_NUMBER, FFT(at, max_missing), "0", \
     "Share of its samples that a frame may lack and still count.", RANGE(0, 1)}, \
    {group "fft.align", KEY_CHOICE, FFT(at, align), "first", \
     "Start frames and rows at the first sample, or at multiples of the sender's sample count.", \
     CHOICES("first", "counter")}, \
    {group "fft.offset", KEY_INTEGER, FFT(at, offset), "0", \
     "With `align = \"counter\"`, a count at which a frame and every row start.", \
     RANGE(-0x1p62, 0x1p62)}

#define TUNE(at, member) ((at) + offsetof(struct tune_config, member))
#define TUNE_KEYS(group, at) \
    {group "tune.frequency", KEY_NUMBERS, TUNE(at, frequency), NULL, \
     "True frequency to tune to, or a list of up to 1024. Default: the whole band is taken.", \
     DIMENSION_HZ, RANGE(-1e15, 1e15)}, \
    {group "tune.decimate", KEY_INTEGER, TUNE(at, decimate), NULL, \
     "Samples of the input to each tuned one.", RANGE(2, MAX_DECIMATION), .one_of = group "rate"}, \
    {group "tune.rate", KEY_NUMBER, TUNE(at, rate), NULL, \
     "Tuned samples per second, in place of `decimate`. It must divide the input's rate.", \
     DIMENSION_HZ, RANGE(1e-9, 1e12), .one_of = group "rate"}, \
    {group "tune.bandwidth", KEY_NUMBER, TUNE(at, bandwidth), NULL, \
     "In place of either: the least width that must be flat.", DIMENSION_HZ, RANGE(1e-9, 1e12), \
     .one_of = group "rate"}
// clang-format on

const struct key_list key_lists[LISTS] = {
    {"outputs", "path = \"out.npy\";", AT(outputs), sizeof(struct output_config), AT(n_listed),
     MAX_LISTED_OUTPUTS},
    {"input.header.match", "offset = 0; bytes = 2; value = 0xDEC0;", AT(input.header.matches),
     sizeof(struct header_match), AT(input.header.n_matches), MAX_MATCHES},
    {"input.header.fields", "name = \"azimuth\"; offset = 12; bytes = 2;", AT(input.header.fields),
     sizeof(struct named_field), AT(input.header.n_fields), MAX_HEADER_FIELDS},
};

const struct key keys[] = {
    {"input.source", KEY_TEXTS, AT(input.sources),
     .help = "`udp://ADDRESS:PORT`, `pcap://INTERFACE`, a file or `-`; or a list of them."},
    {"input.preset", KEY_TEXT, AT(input.preset),
     .help = "A sender that `wirefft presets` lists. It gives the keys that are not set."},
    {"input.interface", KEY_TEXT, AT(input.interface),
     .help = "Interface on which to join multicast groups. Default: the routing table decides."},
    {"input.filter", KEY_TEXT, AT(input.filter),
     .help = "BPF expression for `pcap://` and capture files."},
    {"input.socket_buffer", KEY_INTEGER, AT(input.socket_buffer), "256 MiB",
     "Kernel buffer to ask for, for each live source.", DIMENSION_BYTES, RANGE(4096, 0x1p30 - 1)},
    {"input.gro", KEY_BOOL, AT(input.gro), "true",
     .help = "Let the kernel hand over several datagrams as one (UDP GRO)."},
    {"input.readers", KEY_INTEGER, AT(input.readers), NULL,
     "Most threads that read one `udp://` source or one file. Default: as many as the load needs.",
     RANGE(1, MAX_THREADS)},
    {"input.cpus", KEY_INTEGERS, AT(input.cpus), NULL,
     "A processor for each source's capture thread. Default: as `compute.cpus`.", RANGE(0, 1023)},
    {"input.protocol", KEY_TEXT, AT(input.protocol), "auto",
     .help = "`auto`, `vita49` (also DIFI), `vdif`, `spead`, `gnuradio`, `counter` or `raw`."},
    {"input.format", KEY_FORMAT, AT(input.format),
     .help = "Sample format, such as `ci16_be`. Default: from the packets."},
    {"input.valid_bits", KEY_INTEGER, AT(input.valid_bits), NULL,
     "Bits of each word that hold the integer, and give its full scale. Default: all from "
     "`valid_shift` up.",
     RANGE(1, 32)},
    {"input.valid_shift", KEY_INTEGER, AT(input.valid_shift), NULL,
     "Bits of each word that lie below them. Default 0.", RANGE(0, 31)},
    {"input.sample_rate", KEY_NUMBER, AT(input.sample_rate), NULL,
     "Samples per second of one signal. Default: from the packets.", DIMENSION_HZ,
     RANGE(1e-3, 1e12)},
    {"input.frequency", KEY_NUMBERS, AT(input.frequency), NULL,
     "True frequency of baseband 0 Hz; one, or one per signal. Default: from the packets, else 0.",
     DIMENSION_HZ, RANGE(-1e15, 1e15)},
    {"input.inverted", KEY_BOOLS, AT(input.inverted),
     .help = "Baseband f lies at frequency - f; one, or one per signal. Default: from the packets, "
             "else false."},
    {"input.gain_db", KEY_NUMBERS, AT(input.gain_db), NULL,
     "A radio's gain; one, or one per signal. Default: as the radio has it.", DIMENSION_DB,
     RANGE(-200, 200)},
    {"input.antenna", KEY_TEXT, AT(input.antenna), .help = "A `soapy://` radio's antenna."},
    {"input.swap_iq", KEY_BOOL, AT(input.swap_iq), "false", .help = "Q comes before I."},
    {"input.iq_run", KEY_INTEGER, AT(input.iq_run), NULL,
     "Samples whose I come together, before their Q: 2 for I0 I1 Q0 Q1. Default 1.",
     RANGE(1, MAX_DATAGRAM >> 1)},
    {"input.interleave", KEY_INTEGER, AT(input.interleave), "1",
     "Signals that share one payload. VDIF and recordings give their own.", RANGE(1, MAX_SIGNALS)},
    {"input.interleave_run", KEY_INTEGER, AT(input.interleave_run), "1",
     "Samples of one signal before the next takes its turn.", RANGE(1, MAX_DATAGRAM)},
    {"input.channels.count", KEY_INTEGER, AT(input.channel_keys.count), NULL,
     "Channels into which each signal is already split. `sample_rate` is then one channel's, and "
     "`frequency` channel 0's.",
     RANGE(1, MAX_CHANNELS)},
    {"input.channels.per_packet", KEY_INTEGER, AT(input.channel_keys.per_packet), NULL,
     "Channels in one payload, or SPEAD heap. Default: all.", RANGE(1, MAX_CHANNELS)},
    {"input.channels.width", KEY_NUMBER, AT(input.channel_keys.width), NULL,
     "Step from one channel to the next; negative if they descend. Default: the sample rate.",
     DIMENSION_HZ, RANGE(-1e12, 1e12)},
    {"input.channels.order", KEY_TEXTS, AT(input.channel_keys.order),
     .help = "A payload's axes, the slowest first. `signal:2` is an inner run of one. Default: "
             "`time`, `channel`, `signal`."},
    {"input.signals", KEY_INTEGERS, AT(input.signals), NULL,
     "Signal ids to take, in output order. Default: all that are sent, ascending.",
     RANGE(0, 0x1p42)},
    {"input.record_samples", KEY_INTEGER, AT(input.record_samples), NULL,
     "Samples of one signal that a triggered sender takes for each trigger. Default: it is not "
     "triggered.",
     RANGE(2, 0x1p30)},
    {"input.packet_bytes", KEY_INTEGER, AT(input.packet_bytes), NULL,
     "Length of each packet, where a file or a pipe holds packets of protocol `counter` back to "
     "back.",
     DIMENSION_BYTES, RANGE(2, MAX_DATAGRAM - 1)},
    {"input.reorder", KEY_INTEGER, AT(input.reorder), "64",
     "Packets by which one may be out of order; at most half the counter's range.",
     RANGE(0, 65536)},
    {"input.max_gap", KEY_NUMBER, AT(input.max_gap), "1 s",
     "Longest jump or silence that is loss and no new segment; also how far a signal may lag.",
     DIMENSION_SECONDS, RANGE(0, 86400)},
    {"input.max_clock_error", KEY_NUMBER, AT(input.max_clock_error), "100 ms",
     "How far timestamps may drift from the counted time before a new segment starts.",
     DIMENSION_SECONDS, RANGE(1e-9, 1e9)},
    {"input.epoch", KEY_INSTANT, AT(input.epoch),
     .help = "UTC at counter 0, for `counter` and `spead`; or at 0 of `header.seconds` or "
             "`header.time`."},
    {"input.leap_seconds", KEY_BOOL, AT(input.leap_seconds), "true",
     .help = "VDIF times count leap seconds, as the standard says. Some senders omit them."},
    {"input.start_time", KEY_INSTANT, AT(input.start_time),
     .help = "UTC of the run's first sample, or `now` for the time at which it arrives.",
     CHOICES("now")},
    {"input.seek", KEY_BOOL, AT(input.seek), "true",
     .help =
         "With `--slice`, skip to the slice where the format allows, rather than read up to it."},
    {"input.verify", KEY_BOOL, AT(input.verify), "true",
     .help = "Check a SigMF recording against its `core:sha512` while it is read."},
    {"input.header.bytes", KEY_INTEGER, AT(input.header.bytes), NULL,
     "Length of the fixed header of protocol `counter`.", RANGE(1, 65000)},
    {"input.header.trailer", KEY_INTEGER, AT(input.header.trailer), NULL,
     "Bytes after the samples, such as a checksum. Default 0.", RANGE(0, 65000)},
    FIELD_KEYS("match", offsetof(struct header_match, field), "a constant"),
    {"input.header.match.value", KEY_BITS, offsetof(struct header_match, value), NULL,
     "Its value. `match` is a list of such groups, and a packet that fails any is foreign.",
     RANGE(0, 0x1p64)},
    FIELD_KEYS("seconds", AT(input.header.seconds),
               "the seconds, with each of which the counter restarts,"),
    FIELD_KEYS("counter", AT(input.header.counter), "the counter"),
    {"input.header.counter.unit", KEY_CHOICE, AT(input.header.counter_unit), "packets",
     "What it counts.", CHOICES("packets", "samples", "bytes")},
    {"input.header.counter.scale", KEY_INTEGER, AT(input.header.counter_scale), "1",
     "Units in one tick of it.", RANGE(1, 0x1p24)},
    {"input.header.counter.divisor", KEY_INTEGER, AT(input.header.counter_divisor), NULL,
     "Ticks of it to one unit. Default 1.", RANGE(1, 0x1p32)},
    {"input.header.counter.first", KEY_INTEGER, AT(input.header.counter_first), NULL,
     "Its lowest value, which follows its top one and begins each second. Default: 0.",
     RANGE(0, 0x1p62)},
    {"input.header.signal", KEY_WORD, AT(input.header.signal_is_source), NULL,
     "One signal per source, in place of a signal field.", CHOICES("source")},
    FIELD_KEYS("signal", AT(input.header.signal), "the signal id"),
    FIELD_KEYS("channel", AT(input.header.channel), "the packet's first channel"),
    {"input.header.channel.first", KEY_INTEGER, AT(input.header.channel_first), NULL,
     "Its value at channel 0. Default 0.", RANGE(0, 0x1p48)},
    {"input.header.channel.scale", KEY_INTEGER, AT(input.header.channel_scale), "1",
     "Channels in one step of it.", RANGE(1, MAX_CHANNELS)},
    FIELD_KEYS("time", AT(input.header.time), "the time of a triggered record"),
    {"input.header.time.rate", KEY_NUMBER, AT(input.header.time_rate), NULL,
     "Its ticks in a second.", DIMENSION_HZ, RANGE(1e-3, 1e12)},
    {"input.header.fields.name", KEY_TEXT, offsetof(struct named_field, name),
     .help = "`fields` is a list of groups. Each is copied into every row, under this name."},
    FIELD_KEYS("fields", offsetof(struct named_field, field), "that field"),

    FFT_KEYS("", AT(fft)),

    {"compute.backend", KEY_CHOICE, AT(compute.backend), "auto",
     "The engine. `cuda` never falls back.", CHOICES("auto", "cuda", "cpu")},
    {"compute.device", KEY_INTEGER, AT(compute.device), "0", "CUDA device number.", RANGE(0, 1023)},
    {"compute.streams", KEY_INTEGER, AT(compute.streams), "4", "CUDA streams that run FFTs.",
     RANGE(1, MAX_STREAMS)},
    {"compute.threads", KEY_INTEGER, AT(compute.threads), NULL,
     "Worker threads of the CPU engine. Default: one per processor, up to 8.",
     RANGE(1, MAX_THREADS)},
    {"compute.transfer", KEY_CHOICE, AT(compute.transfer), "auto",
     "How samples and rows cross the bus.", CHOICES("auto", "copy", "mapped")},
    {"compute.block_size", KEY_INTEGER, AT(compute.block_size), NULL,
     "One block of the input buffer; raised to 64 KiB if less. Default: 16 MiB on a GPU, 1 MiB on "
     "the CPU.",
     DIMENSION_BYTES, RANGE(1, 0x1p30)},
    {"compute.ring_size", KEY_INTEGER, AT(compute.ring_size), NULL,
     "All blocks together. Default: 256 MiB for each live source, and at least 512 MiB, or on a "
     "GPU up to 1 GiB; for files, little.",
     DIMENSION_BYTES, RANGE(1, 0x1p60)},
    {"compute.latency", KEY_NUMBER, AT(compute.latency), "20 ms",
     "Longest that capture keeps a packet before the dispatcher sees it.", DIMENSION_SECONDS,
     RANGE(0, 10)},
    {"compute.cpus", KEY_INTEGERS, AT(compute.cpus), NULL,
     "Processors for all other threads. Default: any.", RANGE(0, 1023)},
    {"compute.numa_node", KEY_INTEGER, AT(compute.numa_node), NULL,
     "NUMA node for the input buffer and all other host memory. Default: the kernel decides.",
     RANGE(0, 63)},
    {"compute.timeout", KEY_NUMBER, AT(compute.timeout), "10 s",
     "How long the GPU may leave a job unanswered before the run fails.", DIMENSION_SECONDS,
     RANGE(0.5, 3600)},
    {"compute.trace", KEY_TEXT, AT(compute.trace),
     .help = "A new CSV file for the start and end of each upload, computation and download."},

    {"outputs.path", KEY_TEXT, OUTPUT(path),
     .help = "`NAME.npy`, `.fil` or `.csv`, `shm:NAME`, `gpu:NAME`, `http:NAME`, `-` or `null:`; "
             "for samples also "
             "`NAME.sigmf-data`, `.cf32`, `.cs16`, `.cs8`, `.cu8` or `udp://HOST:PORT`. `%` fields "
             "take the UTC of a file's first row, and `{signal}` gives each signal a file."},
    FFT_KEYS("outputs.", OUTPUT(fft)),
    TUNE_KEYS("outputs.", OUTPUT(tune)),
    {"outputs.signals", KEY_INTEGERS, OUTPUT(signals), NULL,
     "Signal ids to take, in this order. Default: all of the input's.", RANGE(0, 0x1p42)},
    {"outputs.start", KEY_INSTANT, OUTPUT(start),
     .help = "Take only the frames that begin at this UTC or later, in the rows' own time."},
    {"outputs.duration", KEY_NUMBER, OUTPUT(duration), NULL,
     "Take frames for this long, from `start` or else from the first, and then close the file.",
     DIMENSION_SECONDS, RANGE(1e-9, 1e9)},
    {"outputs.products", KEY_PRODUCTS, OUTPUT(products), "power",
     .help = "What a row holds: `complex`, `power`, `max`, `min`, `kurtosis`, `occupancy`, "
             "`cross`, `stokes`, `iq`. The paths for samples have `iq` by default."},
    {"outputs.integration", KEY_NUMBER, OUTPUT(integration), "0.1 s", "Time that one row covers.",
     DIMENSION_SECONDS, RANGE(1e-12, 1e8), .one_of = "outputs.length"},
    {"outputs.average", KEY_INTEGER, OUTPUT(average), NULL,
     "Frames in one row, in place of `integration`.", RANGE(1, UINT32_MAX),
     .one_of = "outputs.length"},
    {"outputs.threshold_db", KEY_NUMBER, OUTPUT(threshold_db), NULL,
     "Level above which `occupancy` counts a frame.", DIMENSION_DB, RANGE(-600, 600)},
    {"outputs.format", KEY_FORMAT, OUTPUT(format),
     .help = "Of `complex`: `ci8` or `ci16_le`. Of `iq`: any of 8 or 16 bits. Default: by the "
             "path, or else float32."},
    {"outputs.gain_db", KEY_NUMBER, OUTPUT(gain_db), NULL,
     "Gain before those integers are rounded. Default 0: noise, or a sample, keeps its level.",
     DIMENSION_DB, RANGE(-300, 300)},
    {"outputs.band", KEY_BAND, OUTPUT(band), NULL,
     "Keep only the bins whose centres lie between these two true frequencies.", DIMENSION_HZ,
     RANGE(-1e15, 1e15)},
    {"outputs.rotate", KEY_LIMIT, OUTPUT(rotate),
     .help = "Start a new file after this sample time, or at this size.", DIMENSION_SECONDS},
    {"outputs.keep", KEY_LIMIT, OUTPUT(keep),
     .help = "Delete this output's oldest files beyond this size in all, or this age.",
     DIMENSION_BYTES},
    {"outputs.ring_size", KEY_INTEGER, OUTPUT(ring_size), NULL,
     "`shm:` and `gpu:` only. Default: 256 MiB for `complex` or `iq`, else 32 MiB, and at most a "
     "quarter of "
     "/dev/shm.",
     DIMENSION_BYTES, RANGE(4096, 0x1p40)},
    {"outputs.source_name", KEY_TEXT, OUTPUT(fil.source_name),
     .help = "`.fil` only, as are the rest. Default: `unknown`."},
    {"outputs.ra", KEY_TEXT, OUTPUT(fil.ra), .help = "Right ascension, as `HH:MM:SS.S`."},
    {"outputs.dec", KEY_TEXT, OUTPUT(fil.dec), .help = "Declination, as `+DD:MM:SS.S`."},
    {"outputs.telescope_id", KEY_INTEGER, OUTPUT(fil.telescope_id), NULL,
     "SIGPROC's number for the telescope. Default 0.", RANGE(0, INT32_MAX)},
    {"outputs.machine_id", KEY_INTEGER, OUTPUT(fil.machine_id), NULL,
     "Its number for the recorder. Default 0.", RANGE(0, INT32_MAX)},
    {"outputs.bits", KEY_INTEGER, OUTPUT(fil.bits), NULL,
     "8 for bytes, whose scaling is in the sidecar. Default: 32, for float32.", RANGE(1, 64)},

    {"detect.path", KEY_TEXT, AT(detect.rows.path),
     .help = "File to which events are appended as JSON lines; it may have `%` fields. Default: "
             "none. Any key of this group turns detection on."},
    FFT_KEYS("detect.", AT(detect.rows.fft)),
    TUNE_KEYS("detect.", AT(detect.rows.tune)),
    {"detect.signals", KEY_INTEGERS, AT(detect.rows.signals), NULL,
     "Signal ids to look at. Default: all of the input's.", RANGE(0, 0x1p42)},
    {"detect.above_noise_db", KEY_NUMBER, AT(detect.above_noise_db), NULL,
     "How far a bin must rise above its noise floor. Default: 10, or more if noise would then "
     "begin an event in two hours.",
     DIMENSION_DB, RANGE(0.01, 300), .one_of = "detect.level"},
    {"detect.threshold_db", KEY_NUMBER, AT(detect.rows.threshold_db), NULL,
     "A fixed level, in place of `above_noise_db`.", DIMENSION_DB, RANGE(-600, 600),
     .one_of = "detect.level"},
    {"detect.mask", KEY_MASK, AT(detect.mask), NULL,
     "In place of either: a list of `[frequency, level]`, joined by straight lines. Nothing is "
     "found outside them.",
     DIMENSION_HZ, RANGE(-1e15, 1e15), .one_of = "detect.level"},
    {"detect.product", KEY_CHOICE, AT(detect.is_of_max), "power",
     "What is compared with the threshold. `max` finds pulses that are shorter than a row.",
     CHOICES("power", "max")},
    {"detect.integration", KEY_NUMBER, AT(detect.rows.integration), "10 ms",
     "Time that one row of the detector covers.", DIMENSION_SECONDS, RANGE(1e-12, 1e8),
     .one_of = "detect.length"},
    {"detect.average", KEY_INTEGER, AT(detect.rows.average), NULL,
     "Frames in such a row, in place of `integration`.", RANGE(1, UINT32_MAX),
     .one_of = "detect.length"},
    {"detect.band", KEY_BAND, AT(detect.rows.band), NULL,
     "Look only between these two true frequencies.", DIMENSION_HZ, RANGE(-1e15, 1e15)},
    {"detect.ignore", KEY_BANDS, AT(detect.ignore), NULL,
     "A list of `[low, high]` true frequencies between which nothing is found.", DIMENSION_HZ,
     RANGE(-1e15, 1e15)},
    {"detect.hang", KEY_NUMBER, AT(detect.hang), NULL,
     "Longest pause within one event. Default: one row.", DIMENSION_SECONDS, RANGE(0, 1e6)},
    {"detect.min_duration", KEY_NUMBER, AT(detect.min_duration), "0 s",
     "A shorter event, pauses included, is left out.", DIMENSION_SECONDS, RANGE(0, 1e6)},
    {"detect.noise_time", KEY_NUMBER, AT(detect.noise_time), "5 s",
     "Time over which the noise floor is averaged; 64 rows at least.", DIMENSION_SECONDS,
     RANGE(0, 1e6)},
    {"detect.max_duration", KEY_NUMBER, AT(detect.max_duration), "60 s",
     "A longer event is cut off and written, and its level becomes the noise floor.",
     DIMENSION_SECONDS, RANGE(1e-9, 1e6)},

    {"snapshot.path", KEY_TEXT, AT(snapshot.path),
     .help = "Name of a SigMF recording, without its extension. `%` fields take the UTC of its "
             "first sample. Default: no snapshots."},
    {"snapshot.before", KEY_NUMBER, AT(snapshot.before), "50 ms",
     "Samples to save from before an event's start, or a request.", DIMENSION_SECONDS,
     RANGE(0, 100)},
    {"snapshot.after", KEY_NUMBER, AT(snapshot.after), "200 ms",
     "Samples to save from that moment on.", DIMENSION_SECONDS, RANGE(0, 100)},
    {"snapshot.on_detect", KEY_BOOL, AT(snapshot.on_detect), "true",
     .help = "An event takes a snapshot, if detection is on."},
    {"snapshot.holdoff", KEY_NUMBER, AT(snapshot.holdoff), "10 s",
     "Least sample time between two events that do.", DIMENSION_SECONDS, RANGE(0, 1e8)},
    {"snapshot.keep", KEY_LIMIT, AT(snapshot.keep),
     .help = "Delete the oldest snapshots beyond this size in all, or this age.", DIMENSION_BYTES},

    {"control.socket", KEY_TEXT, AT(control.socket),
     .help = "UNIX socket for metrics, status, health, the live page, reloads and snapshots. "
             "Default: none."},
    {"control.http", KEY_TEXT, AT(control.http),
     .help = "`ADDRESS:PORT` that serves the GET routes, to anyone who can reach it. `:PORT` is on "
             "127.0.0.1. Default: none."},
    {"control.history", KEY_INTEGER, AT(control.history), "64 MiB",
     "Memory for the rows that the live page can go back to. They are kept if this or `http` is "
     "set. "
     "With 0, rows are made for the page only while it is open.",
     DIMENSION_BYTES, RANGE(0, 0x1p32)},
    {"control.output_dir", KEY_TEXT, AT(control.output_dir),
     .help = "Folder for the files of `wirefft start`. Default: none, so it may write no file."},
    {"control.hosts", KEY_TEXTS, AT(control.hosts),
     .help =
         "Host names that `control.http` answers to beside addresses and `localhost`, such as a "
         "reverse proxy's. Default: none on a loopback address, and any elsewhere."},
};

const size_t n_keys = COUNT_OF(keys);
