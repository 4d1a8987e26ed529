#include "sequencer/record_clock.h"

#include "base/log.h"
#include "protocol/field.h"
#include "sequencer/fine_time.h"

/* A host can delay a packet by this much. */
static const long double max_delay_s = 0.1L;

static int64_t time_at(const struct record_clock *clock, __int128 ticks)
{
    struct fine_time time =
        fine_time_after(clock->start_ns, ticks, 0, clock->setup->config->input.header.time_rate);
    return (int64_t)fminl(fmaxl(time.base_ns + floorl(time.ns + 0.5L), -9e18L), 9e18L);
}

static long double field_range(const struct header_config *header)
{
    return ldexpl(1, (int)field_bits(&header->time));
}

/* Dates the field by input.epoch. Returns false if the arrival of a live packet contradicts that.
 */
static bool start_at_epoch(struct record_clock *clock, int64_t utc_ns)
{
    const struct input_config *input = &clock->setup->config->input;
    long double range = field_range(&input->header);
    clock->start_ns = input->epoch.ns;
    clock->ticks = clock->field;
    if (!clock->setup->is_live)
        return true;
    long double behind =
        ((long double)utc_ns - time_at(clock, clock->ticks)) * 1e-9L * input->header.time_rate;
    clock->ticks += (__int128)(fmaxl(0, roundl(behind / range)) * range);
    long double error_ns = fabsl((long double)utc_ns - time_at(clock, clock->ticks));
    if (error_ns > UTC_TOLERANCE_NS)
        log_repeating(
            LEVEL_WARNING,
            "input.epoch and input.header.time give a time %.6Lg s from the packets' arrival, so "
            "the arrival time is used; check input.epoch and input.header.time.rate",
            error_ns / 1e9L);
    return error_ns <= UTC_TOLERANCE_NS;
}

/* Chooses the time source, at the first packet or when the sender's clock has been set back. */
static void start(struct record_clock *clock, int64_t utc_ns)
{
    const struct sequencer_setup *setup = clock->setup;
    const struct input_config *input = &setup->config->input;
    bool is_first = !clock->source;
    int64_t last_ns = is_first ? 0 : time_at(clock, clock->ticks);
    if (input->header.time.bytes && input->epoch.known &&
        (is_first ? !input->start_time.known && !input->start_time.is_now
                  : setup->is_live || !setup->has_arrival_times) &&
        start_at_epoch(clock, utc_ns)) {
        clock->source = "epoch";
        return;
    }
    clock->ticks = 0;
    if (is_first && input->start_time.known) {
        clock->source = "start_time";
        clock->start_ns = input->start_time.ns;
    } else if (setup->has_arrival_times || (is_first && input->start_time.is_now)) {
        clock->source = "arrival";
        clock->start_ns = setup->has_arrival_times ? utc_ns : setup->opened_ns;
    } else {
        clock->source = "none";
        clock->start_ns = last_ns;
    }
}

/* Returns the ticks from the furthest packet to another. A short field may have wrapped while the
 * sender was idle, and then only the arrival times tell how often. */
static __int128 measure_step(const struct record_clock *clock, uint64_t field, int64_t arrival_ns,
                             bool is_furthest)
{
    const struct header_config *header = &clock->setup->config->input.header;
    long double range = field_range(header),
                step = (field - clock->field) & low_bits(field_bits(&header->time));
    long double waited_s = is_furthest && clock->setup->has_arrival_times
                               ? fmaxl(0, (long double)arrival_ns - clock->arrival_ns) * 1e-9L
                               : 0;
    long double slack = is_furthest
                            ? fmaxl(range / 16, (max_delay_s + waited_s / 1000) * header->time_rate)
                            : range;
    long double wraps =
        ceill((waited_s * header->time_rate - fminl(slack, range / 2) - step) / range);
    return (__int128)step + (__int128)wraps * (__int128)range;
}

void record_clock_note_break(struct record_clock *clock)
{
    clock->follows_break = true;
}

/* Whether the sender's time began anew between the furthest packet and the next. */
static bool has_restarted(const struct record_clock *clock, uint64_t field, long double step_s,
                          int64_t arrival_ns)
{
    const struct sequencer_setup *setup = clock->setup;
    if (!clock->follows_break || !setup->has_arrival_times)
        return step_s < -setup->config->input.max_gap;
    long double waited_s = ((long double)arrival_ns - clock->arrival_ns) * 1e-9L,
                slack_s = max_delay_s + fabsl(waited_s) / 1000;
    /* A short field that went back seems to have wrapped. A capture's times may be made up. */
    return step_s < waited_s - slack_s ||
           (step_s > waited_s + slack_s && (setup->is_live || field < clock->field));
}

int64_t record_clock_date(struct record_clock *clock, const struct packet *packet, bool is_furthest,
                          int64_t utc_offset_ns)
{
    const struct input_config *input = &clock->setup->config->input;
    int64_t utc_ns = packet->arrival_ns + utc_offset_ns;
    if (!input->header.time.bytes) {
        if (!clock->source) {
            start(clock, utc_ns);
            clock->start_ns -= utc_ns;
        }
        return utc_ns + clock->start_ns;
    }
    uint64_t field = field_read(&input->header.time, packet->payload - packet->header_bytes);
    __int128 step = measure_step(clock, field, packet->arrival_ns, is_furthest);
    if (clock->source && !is_furthest)
        return time_at(clock, clock->ticks + step);
    long double step_s = (long double)step / input->header.time_rate;
    bool is_restart = clock->source && has_restarted(clock, field, step_s, packet->arrival_ns);
    clock->field = field;
    clock->arrival_ns = packet->arrival_ns;
    clock->follows_break = false;
    if (!clock->source || is_restart)
        start(clock, utc_ns);
    else
        clock->ticks += step;
    if (is_restart)
        log_repeating(LEVEL_WARNING,
                      "input.header.time went back or began anew, so records are dated anew (%s)",
                      clock->source);
    return time_at(clock, clock->ticks);
}
