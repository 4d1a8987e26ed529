#include "pipeline/rate_meter.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"

enum {
    WARNING_SECONDS = 5
};

static const double tolerance = 0.01;

static double rate_between(const struct seq_progress *from, const struct seq_progress *to)
{
    return (double)(to->samples - from->samples) * 1e9 /
           (double)(to->arrival_ns - from->arrival_ns);
}

/* One stall spoils the mean of many seconds, so each second must be off too, the same way. */
static bool is_steadily_off(const struct rate_meter *meter)
{
    double error = meter->measured_hz / meter->nominal_hz - 1;
    const struct seq_progress *last = &meter->marks[meter->n_marks - 1], *mark = last;
    for (; last->arrival_ns - mark->arrival_ns < WARNING_SECONDS * NS_PER_S; mark--)
        if (mark == meter->marks ||
            (rate_between(mark - 1, mark) / meter->nominal_hz - 1) * error <= 0)
            return false;
    return fabs(error) > tolerance;
}

void rate_meter_update(struct rate_meter *meter, struct seq_progress progress, double nominal_hz)
{
    if (progress.is_silent || nominal_hz != meter->nominal_hz)
        meter->n_marks = 0;
    if (progress.is_silent || !progress.arrival_ns)
        return;
    meter->nominal_hz = nominal_hz;
    if (!meter->n_marks) {
        meter->marks[meter->n_marks++] = progress;
        meter->measured_hz = 0;
    }
    if (progress.arrival_ns - meter->marks->arrival_ns >= NS_PER_S / 2)
        meter->measured_hz = rate_between(meter->marks, &progress);
    if (progress.arrival_ns - meter->marks[meter->n_marks - 1].arrival_ns < NS_PER_S)
        return;
    if (meter->n_marks == COUNT_OF(meter->marks))
        memmove(meter->marks, meter->marks + 1, --meter->n_marks * sizeof(progress));
    meter->marks[meter->n_marks++] = progress;
    if (meter->warned_hz == nominal_hz || !is_steadily_off(meter))
        return;
    meter->warned_hz = nominal_hz;
    log_warning("samples arrive at %s, but are taken to be at %s; unless the sender is replaying "
                "at another speed, every frequency is wrong, so check input.sample_rate and "
                "input.format",
                quantity_label(meter->measured_hz, "S/s", 4).text,
                quantity_label(nominal_hz, "S/s", 9).text);
}
