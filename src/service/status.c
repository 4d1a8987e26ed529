#include "service/status.h"

#include "base/clock.h"
#include "base/memory.h"

#include <inttypes.h>

/* How late a row may be, beyond the time it takes to fill, and how long a drop counts as recent. */
static const double grace_s = 2;

static double age_s(const struct status *status, int64_t then_ns)
{
    return then_ns ? fmax(0, (double)(status->now_ns - then_ns) * 1e-9) : NAN;
}

struct status *status_collect(struct pipeline *pipeline, const struct history *history)
{
    size_t n_outputs = 0;
    for (const struct output *output = pipeline->outputs.first; output; output = output->next)
        n_outputs++;
    struct status *status = memory_new(1, sizeof(*status) + n_outputs * sizeof(*status->outputs));
    status->config = pipeline_config(pipeline);
    status->engine = pipeline->engine;
    status->history = *history;
    status->stats = pipeline_stats(pipeline);
    status->now_ns = clock_monotonic_ns();
    status->ring_fill = capture_fill(&pipeline->capture);
    status->ring_bytes = (double)pipeline->capture.n_rx_queues *
                         (double)pipeline->capture.rx_queues[0].ring.n_blocks *
                         (double)pipeline->engine->block_bytes;
    status->write_s = pipeline->outputs.forgotten_write_s;
    for (unsigned i = 0; i < pipeline->capture.n_rx_queues; i++)
        status->capture_s =
            fmax(status->capture_s, thread_cpu_time_s(&pipeline->capture.rx_queues[i].thread));
    status->dispatcher_s = thread_cpu_time_s(&pipeline->dispatcher.thread);
    status->drain_s = thread_cpu_time_s(&pipeline->drain.thread);
    status->events = event_log_count(&pipeline->events, &status->open_events);
    status->lost_lines = event_log_lost(&pipeline->events);
    status->snapshots = snapshots_read(&pipeline->snapshots);
    for (const struct output *own = pipeline->outputs.first; own; own = own->next) {
        if (own->settings->role == ROLE_VIEW)
            continue;
        struct output_status *output = &status->outputs[status->n_outputs++];
        *output =
            (struct output_status){own->settings->name, .report = output_report_of(own),
                                   .queue_fill = own->writer ? queue_fill(&own->writer->queue) : 0};
        output->state = output_state_of(own, &output->report);
        /* A stop is also how the operator acknowledges a failure. */
        output->counts_in_health =
            !own->is_stopped &&
            (output->state == OUTPUT_FAILED || (output->state == OUTPUT_RUNNING && own->rows));
        output->row_age_s = age_s(status, output->report.newest_ns);
        status->write_s += output->report.write_s;
    }
    return status;
}

static int check_input(const struct status *status, struct error *why)
{
    const struct pipeline_stats *stats = &status->stats;
    char drops[256] = "";
    counters_list_drops(&stats->counters, drops, sizeof(drops));
    if (!stats->counters.received)
        return error_set(why, "no packets have arrived");
    if (!stats->counters.packets)
        return error_set(why, "packets arrive, but none has been placed yet (dropped: %s)", drops);
    double silence_s = age_s(status, stats->last_placed_ns);
    *drops = '\0';
    counters_list_drops(&status->history.recent, drops, sizeof(drops));
    /* Between triggered records, only a sender's status packets are to be expected. */
    bool is_triggered = status->config->input.record_samples;
    const struct counters *recent = &status->history.recent;
    if (silence_s > grace_s &&
        counters_dropped(recent) > (is_triggered ? recent->dropped[DROP_FOREIGN] : 0))
        return error_set(why, "no packet has been placed for %.0f s (just dropped: %s)", silence_s,
                         drops);
    return silence_s > grace_s && !is_triggered
               ? error_set(why, "no packet has been placed for %.0f s", silence_s)
               : 0;
}

/* Whether all signals arrive, and the output's first row since they began is not yet due. */
static bool is_filling_first_row(const struct status *status, const struct output_status *output)
{
    const struct pipeline_stats *stats = &status->stats;
    int64_t begun_ns = MAX(stats->resumed_ns, output->report.opened_ns);
    return stats->n_signals && stats->has_all_signals &&
           (output->report.begins_empty ? output->report.valid_ns : output->report.newest_ns) <
               begun_ns &&
           age_s(status, begun_ns) <=
               output->report.first_row_s + (double)status->config->compute.latency + grace_s;
}

static int check_output(const struct status *status, const struct output_status *output,
                        struct error *why)
{
    const struct output_report *report = &output->report;
    double allowed_s = report->row_s + (double)status->config->compute.latency + grace_s;
    if (report->is_failing || output->state == OUTPUT_FAILED)
        return error_set(why, "%s",
                         report->is_failing ? report->error.text : report->idle_reason.text);
    if (age_s(status, report->dropped_ns) < grace_s)
        return error_set(why, "rows for %s are being dropped", output->path);
    bool is_triggered = status->config->input.record_samples;
    bool is_valid = !is_triggered && age_s(status, report->valid_ns) <= allowed_s;
    /* When the input falls silent, its unfinished row is flushed. That row is recent but does not
     * show health, so a running segment (n_signals > 0) is required too. */
    if (is_valid && status->stats.n_signals)
        return 0;
    if (check_input(status, why) < 0)
        return -1;
    if (*report->idle_reason.text)
        return error_set(why, "%s", report->idle_reason.text);
    /* Triggered rows are never due, so only the age of the last valid one beside the newest counts.
     */
    if (is_triggered
            ? !report->rows || age_s(status, report->valid_ns) <= output->row_age_s + grace_s
            : is_filling_first_row(status, output))
        return 0;
    if (is_valid)
        return error_set(why, "the input has fallen silent");
    if (!report->rows)
        return error_set(why, "%s has had no row yet", output->path);
    if (output->row_age_s > allowed_s && !is_triggered)
        return error_set(why, "the newest row of %s is %.0f s old", output->path,
                         output->row_age_s);
    return error_set(why, "rows reach %s, but with no valid frame of signal %" PRIu64, output->path,
                     report->stalest_signal);
}

int status_health(const struct status *status, struct error *why)
{
    /* Nothing shows that the events file works again until the next event, which may be far off. */
    const double lost_line_s = 30;
    if (status->lost_lines.count && age_s(status, status->lost_lines.last_ns) < lost_line_s)
        return error_set(why, "%s", status->lost_lines.error.text);
    bool has_checked = false;
    for (const struct output_status *output = status->outputs;
         output < status->outputs + status->n_outputs; output++) {
        if (output->counts_in_health && check_output(status, output, why) < 0)
            return -1;
        has_checked |= output->counts_in_health;
    }
    return has_checked ? 0 : check_input(status, why);
}
