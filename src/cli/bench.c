/* The command line of `wirefft bench`, which measures this host's throughput. */
#include "tools/bench/bench.h"
#include "cli/arguments.h"

static int read_input_modes(const struct text_list *operands, struct bench_request *request,
                            struct error *err)
{
    static const char *const names[] = {"memory", "udp", "pcap", NULL};
    bool *const wanted[] = {&request->memory, &request->udp, &request->pcap};
    request->memory = request->udp = operands->count == 0;
    for (size_t i = 0; i < operands->count; i++) {
        int choice = config_parse_choice(operands->items[i], names, err);
        if (choice < 0)
            return -1;
        *wanted[choice] = true;
    }
    return 0;
}

static int run(struct arguments *arguments, struct error *err)
{
    struct bench_request request = {
        .config = &arguments->request,
        .ring = arguments_value(arguments, "ring"),
        .compares = !arguments_value(arguments, "no-compare"),
        .as_json = arguments_value(arguments, "json") != NULL,
    };
    double sockets, senders, payload, repeats;
    const struct number_flag numbers[] = {
        {"duration", "2", DIMENSION_SECONDS, 0.05, 3600, &request.seconds},
        {"repeat", "1", DIMENSION_NONE, 1, 100, &repeats},
        {"line-rate", "0", DIMENSION_NONE, 0, 1e13, &request.bits_per_s},
        {"faults", "0", DIMENSION_NONE, 0, 0.1, &request.faults},
        {"sockets", "0", DIMENSION_NONE, 0, MAX_SOURCES, &sockets},
        {"senders", "0", DIMENSION_NONE, 0, 16, &senders},
        {"payload", "8192", DIMENSION_BYTES, 16, 65000, &payload},
    };
    if (read_input_modes(&arguments->operands, &request, err) < 0 ||
        arguments_read_numbers(arguments, numbers, COUNT_OF(numbers), err) < 0)
        return -1;
    if (request.ring && !text_starts_with(request.ring, "shm:") &&
        !text_starts_with(request.ring, "gpu:"))
        return error_usage(err, "--ring takes shm:NAME or gpu:NAME, not %s", request.ring);
    /* Multicast must not reach the host's own network. */
    bool is_multicast = arguments_value(arguments, "multicast");
    request.link = (struct bench_link){
        .is_veth = is_multicast || arguments_value(arguments, "veth"),
        .is_multicast = is_multicast,
        .omits_checksum = arguments_value(arguments, "no-checksum"),
        .n_sockets = (unsigned)sockets,
        .senders = (unsigned)senders,
    };
    request.repeats = (unsigned)repeats;
    request.payload_bytes = (size_t)payload;
    return bench_run(&request, err);
}

static const struct flag flags[] = {
    CONFIG_FLAGS,
    {"format", 0, "FORMAT", "sample format (default ci16_be)", "input.format"},
    {"fft", 0, "SIZE", "length of the FFT", "fft.size"},
    {"backend", 0, "NAME", "auto, cuda or cpu", "compute.backend"},
    {"products", 0, "A,B", "what the rows hold, such as power,max or complex"},
    {"average", 0, "N", "frames in a row"},
    {"integration", 0, "TIME", "time in a row, in place of --average"},
    TUNE_FLAGS(NULL, NULL, NULL),
    {"payload", 0, "BYTES", "most bytes of samples in a packet (default 8192)"},
    {"sockets", 0, "N", "sockets, each with a flow (default: the config's sources)"},
    {"senders", 0, "N", "sender threads for each flow (default: up to 4 for a single one)"},
    {"veth", 0, NULL, "send through a veth pair, in namespaces of its own; needs root"},
    {"no-checksum", 0, NULL, "send UDP checksum 0, as FPGAs do, which GRO does not merge"},
    {"multicast", 0, NULL, "send to a multicast group; implies --veth"},
    {"duration", 0, "TIME", "of each timed run (default 2 s; 30 s proves no loss)"},
    {"repeat", 0, "N", "time the configured settings from memory this often"},
    {"line-rate", 0, "BITS/S",
     "try just this rate, such as 10G, on the network or with memory alone"},
    {"faults", 0, "SHARE", "add a memory run with this share lost and reordered"},
    {"ring", 0, "PATH", "put the first output's rows into this shm: or gpu: ring, for your reader"},
    {"no-compare", 0, NULL, "time only the configured compute settings"},
    {"json", 0, NULL, "print the results as JSON"},
    {0},
};

const struct command command_bench = {"bench", "[memory] [udp] [pcap] [-c FILE] [OPTION]...",
                                      "Measure what this host can take, and with which settings",
                                      flags, run};
