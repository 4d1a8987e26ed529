/* The command line of `wirefft send`, which sends a test signal or replays a file over UDP. */
#include "base/log.h"
#include "base/memory.h"
#include "base/quantity.h"
#include "cli/arguments.h"
#include "service/interrupts.h"
#include "tools/sender/sender.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Parses a --tone value, which is HZ or HZ:DB. */
static int add_tone(struct send_request *request, const char *text, struct error *err)
{
    struct waveform_request *waveform = &request->waveform;
    const struct input_config *input = &request->config->input;
    double nyquist_hz = (double)input->sample_rate / 2;
    /* With channels, an offset counts from the centre of the first. */
    double last_hz = (double)channels_width_hz(&input->channels, input->sample_rate) *
                     (MAX(input->channels.count, 1) - 1);
    const char *level = strchr(text, ':');
    char offset[64];
    snprintf(offset, sizeof(offset), "%.*s", (int)strcspn(text, ":"), text);
    if (waveform->n_tones == MAX_TONES)
        return error_usage(err, "more than %d tones", MAX_TONES);
    struct tone *tone = &waveform->tones[waveform->n_tones++];
    if (arguments_parse_number("tone", offset, DIMENSION_HZ, MIN(last_hz, 0) - nyquist_hz,
                               MAX(last_hz, 0) + nyquist_hz, &tone->offset_hz, err) < 0)
        return -1;
    return arguments_parse_number("tone", level ? level + 1 : "-12", DIMENSION_DB, -300, 20,
                                  &tone->level_db, err);
}

static int read_numbers(const struct arguments *arguments, struct send_request *request,
                        struct error *err)
{
    double payload, signals, packets, seed;
    const struct number_flag numbers[] = {
        {"noise", "-40", DIMENSION_DB, -1000, 20, &request->waveform.noise_db},
        {"payload", request->config->input.channels.count ? "8192" : "1440", DIMENSION_BYTES, 1,
         65507, &payload},
        {"signals", "1", DIMENSION_NONE, 1, MAX_SUBSTREAMS, &signals},
        {"packets", "0", DIMENSION_NONE, 0, 1e15, &packets},
        {"seed", "1", DIMENSION_NONE, 0, 0x1p32, &seed},
        {"speed", "1", DIMENSION_NONE, 0, 1e9, &request->speed},
        {"loss", "0", DIMENSION_NONE, 0, 1, &request->loss},
        {"reorder", "0", DIMENSION_NONE, 0, 1, &request->reorder},
        {"duplicate", "0", DIMENSION_NONE, 0, 1, &request->duplicate},
    };
    if (arguments_read_numbers(arguments, numbers, COUNT_OF(numbers), err) < 0)
        return -1;
    request->payload_bytes = (uint64_t)payload;
    request->waveform.n_substreams = (unsigned)signals;
    request->packets = (uint64_t)packets;
    request->waveform.seed = (uint64_t)seed;
    return 0;
}

static int read_flags(const struct arguments *arguments, struct send_request *request,
                      struct error *err)
{
    request->gso = arguments_value(arguments, "gso") != NULL;
    request->waveform.repeats = arguments_value(arguments, "repeat") != NULL;
    for (const struct given_flag *given = arguments->given;
         given < arguments->given + arguments->n_given; given++) {
        if (strcmp(given->flag->name, "also") == 0)
            request->destinations.items[request->destinations.count++] = given->value;
        if (strcmp(given->flag->name, "tone") == 0 && add_tone(request, given->value, err) < 0)
            return -1;
    }
    if (!request->waveform.n_tones && !arguments_value(arguments, "noise"))
        request->waveform.tones[request->waveform.n_tones++] =
            (struct tone){(double)request->config->input.sample_rate / 8, -12};
    return read_numbers(arguments, request, err);
}

/* A test signal gets a default format and sample rate. A file gets none: the file or the user must
 * describe its samples. */
static int load_config(struct arguments *arguments, const struct config **config, struct error *err)
{
    if (config_load(config, &arguments->request, err) < 0)
        return -1;
    if (arguments->operands.count > 1)
        return 0;
    const struct protocol_ops *protocol;
    if (schedule_protocol(&protocol, *config, err) < 0) {
        config_unref(*config);
        return -1;
    }
    if (!(*config)->input.format.bits)
        arguments_add_default(arguments, "input.format", protocol->test_format);
    if ((*config)->input.sample_rate == 0)
        arguments_add_default(arguments, "input.sample_rate", "1 MHz");
    config_unref(*config);
    return config_load(config, &arguments->request, err);
}

static int run(struct arguments *arguments, struct error *err)
{
    const struct text_list *operands = &arguments->operands;
    if (operands->count < 1 || operands->count > 2)
        return error_usage(
            err, "give a destination, such as udp://127.0.0.1:4991, and at most one file");
    struct send_request request = {.file = operands->count > 1 ? operands->items[1] : NULL,
                                   .must_stop = interrupts_stop_requested};
    if (load_config(arguments, &request.config, err) < 0)
        return -1;
    request.destinations =
        (struct text_list){memory_new(arguments->n_given + 1, sizeof(char *)), 1};
    request.destinations.items[0] = operands->items[0];

    struct send_result result;
    interrupts_install(false);
    interrupts_set_wakeup(NULL);
    int rc = read_flags(arguments, &request, err) < 0 ? -1 : sender_run(&request, &result, err);
    if (rc == 0)
        log_info("sent %" PRIu64 " packets in %.3f s (%s); %" PRIu64 " lost, %" PRIu64
                 " reordered and %" PRIu64 " duplicated on purpose",
                 result.packets, result.seconds,
                 quantity_label(8 * (double)result.bytes / result.seconds, "bit/s", 4).text,
                 result.lost, result.reordered, result.duplicated);
    free(request.destinations.items);
    config_unref(request.config);
    return rc;
}

static const struct flag flags[] = {
    CONFIG_FLAGS,
    SAMPLE_FLAGS,
    {"tone", 0, "HZ[:DB]", "add a tone this far from baseband 0 Hz (default rate/8:-12)"},
    {"noise", 0, "DB", "power of the Gaussian noise (default -40); alone, no tone"},
    {"signals", 0, "N", "signal ids to send (default 1)"},
    {"payload", 0, "BYTES", "most bytes of samples in a packet (default 1440)"},
    {"duration", 0, "TIME", "stop after this sample time (default: on a signal)"},
    {"packets", 0, "N", "stop after this many packets of each signal id"},
    {"repeat", 0, NULL, "send a file's samples again and again, with the count running on"},
    {"speed", 0, "FACTOR", "times real time; 0 is unpaced (default 1)"},
    {"loss", 0, "SHARE", "leave out this share of the packets, such as 0.01"},
    {"reorder", 0, "SHARE", "let up to 3 packets overtake this share"},
    {"duplicate", 0, "SHARE", "send this share twice"},
    {"seed", 0, "N", "of the noise and the faults (default 1)"},
    {"also", 0, "DESTINATION", "add a destination and a thread; packets go to each in turn"},
    {"gso", 0, NULL, "pass datagrams to the kernel in bundles, for high rates"},
    {0},
};

const struct command command_send = {
    "send", "udp://HOST:PORT [FILE] [OPTION]...",
    "Send a paced test signal, a file's samples, or a capture's UDP payloads", flags, run};
