/* The client of an rtl_tcp server, which greets, sends cu8 without end, and answers no command. */
#include "base/bytes.h"
#include "base/memory.h"
#include "capture/connection.h"
#include "capture/radio.h"

#include <math.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

enum {
    GREETING_BYTES = 12,
    /* The server's buffer that is being filled, and the one on its way, have the old settings. */
    STALE_BYTES = 2 * 262144,
};

enum command {
    SET_FREQUENCY = 1,
    SET_RATE = 2,
    SET_MANUAL_GAIN = 3,
    SET_GAIN = 4,
};

struct rtl_tcp {
    struct reader reader;
    size_t stale_bytes;
    bool has_manual_gain;
};

/* The server ignores what it cannot set, and would go on with another rate or frequency. */
static int rtl_tcp_check(const struct radio_settings *settings, const char **key, struct error *err)
{
    double rate = settings->rate_hz, hz = settings->channels->frequency_hz;
    *key = "input.sample_rate";
    if (rate != rint(rate) || !((rate > 225e3 && rate <= 300e3) || (rate > 900e3 && rate <= 3.2e6)))
        return error_usage(
            err, "rtl_tcp needs a whole number from 225001 to 300000, or from 900001 to 3200000");
    *key = "input.frequency";
    if (!(hz >= 0 && hz <= UINT32_MAX))
        return error_usage(err, "rtl_tcp needs one from 0 to 4.29 GHz");
    *key = "input.signals";
    if (settings->n_channels > 1 || settings->channels->id)
        return error_usage(err, "rtl_tcp has only signal 0");
    *key = "input.antenna";
    return settings->antenna ? error_usage(err, "rtl_tcp has no choice of antennas") : 0;
}

static bool send_command(const struct rtl_tcp *client, enum command command, double value)
{
    uint8_t bytes[5] = {(uint8_t)command};
    store_be32(bytes + 1, (uint32_t)llrint(value));
    return send(client->reader.fd, bytes, sizeof(bytes), MSG_NOSIGNAL) == sizeof(bytes);
}

static int rtl_tcp_tune(void *device, struct radio_settings *settings, struct error *err)
{
    struct rtl_tcp *client = device;
    struct radio_channel *channel = settings->channels;
    bool is_manual = !isnan(channel->gain_db);
    channel->frequency_hz = rint(channel->frequency_hz);
    if (!send_command(client, SET_FREQUENCY, channel->frequency_hz) ||
        ((is_manual || client->has_manual_gain) &&
         !send_command(client, SET_MANUAL_GAIN, is_manual)) ||
        (is_manual && !send_command(client, SET_GAIN, 10 * channel->gain_db)))
        return error_set(err, "cannot write to %s: %m", client->reader.name);
    client->has_manual_gain = is_manual;
    /* At the start, all that has come is part of those two buffers. */
    int waiting = 0;
    ioctl(client->reader.fd, FIONREAD, &waiting);
    size_t received =
        client->reader.offset > GREETING_BYTES ? client->reader.ahead + (size_t)waiting : 0;
    client->stale_bytes = round_up(received, 2) + STALE_BYTES;
    return 0;
}

static int rtl_tcp_open(void **device, const char *url, struct radio_settings *settings,
                        struct block_writer *block_writer, struct error *err)
{
    struct rtl_tcp *client = *device = memory_new(1, sizeof(*client));
    if (connection_open(&client->reader, url, block_writer, err) < 0)
        return -1;
    if (!reader_peek(&client->reader, GREETING_BYTES))
        return connection_describe_end(&client->reader, err);
    if (!reader_starts_with(&client->reader, "RTL0"))
        return error_set(err, "%s does not greet as rtl_tcp does; tcp:// reads other servers", url);
    reader_skip(&client->reader, GREETING_BYTES);
    if (!send_command(client, SET_RATE, settings->rate_hz))
        return error_set(err, "cannot write to %s: %m", url);
    return rtl_tcp_tune(client, settings, err);
}

static int rtl_tcp_read(void *device, struct radio_samples *samples, struct error *err)
{
    struct rtl_tcp *client = device;
    struct reader *reader = &client->reader;
    if (!reader_peek(reader, 2))
        return connection_describe_end(reader, err);
    size_t bytes =
        MIN(reader->ahead / 2 * 2, client->stale_bytes ? client->stale_bytes : RADIO_READ_BYTES);
    samples->data[0] = reader->next;
    samples->count = client->stale_bytes ? 0 : bytes / 2;
    client->stale_bytes -= MIN(client->stale_bytes, bytes);
    reader_skip(reader, bytes);
    return 0;
}

static void rtl_tcp_close(void *device)
{
    reader_close(&((struct rtl_tcp *)device)->reader);
    free(device);
}

const struct radio_ops radio_rtl_tcp = {
    .version = RADIO_VERSION,
    .format = {8, NUMBER_UNSIGNED, true},
    .is_server = true,
    .check = rtl_tcp_check,
    .open = rtl_tcp_open,
    .tune = rtl_tcp_tune,
    .read = rtl_tcp_read,
    .close = rtl_tcp_close,
};
