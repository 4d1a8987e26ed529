#include "service/diagnosis.h"

#include <inttypes.h>

/* Fails if an output got no rows because its band holds no bin, which can happen even when frames
 * were complete. */
static int require_bands(struct pipeline *pipeline, struct error *err)
{
    const struct config *config = pipeline_config(pipeline);
    for (unsigned i = 0; i < config_visible_outputs(config); i++) {
        const struct output_config *output = &config->outputs[i];
        struct output_report report =
            output_stats_read(&pipeline->outputs.current.writers[i]->output_stats);
        if (config_has_band(output) && !report.rows && !report.rows_dropped &&
            !pipeline->dispatcher.scheduler.resources.plan.params.shape.layouts[i].bins)
            return error_set(err,
                             "no spectrum for %s: no bin had its centre in its band, which takes "
                             "true frequencies, not offsets",
                             output->path);
    }
    return 0;
}

int diagnosis_require_rows(struct pipeline *pipeline, struct error *err)
{
    struct pipeline_stats stats = pipeline_stats(pipeline);
    const struct counters *counters = &stats.counters;
    const struct config *config = pipeline_config(pipeline);
    if (stats.segments && require_bands(pipeline, err) < 0)
        return -1;
    if (stats.frames)
        return 0;
    if (!counters->received)
        return error_set(err, "no spectrum: no packets %s%s",
                         pipeline->capture.is_live
                             ? "arrived; check the sender's address and port, and the firewall"
                             : "are in the input",
                         config->input.filter ? ", or input.filter lets none through" : "");

    int worst = 0;
    for (int cause = 0; cause < DROP_CAUSES; cause++)
        worst = counters->dropped[cause] > counters->dropped[worst] ? cause : worst;
    const struct protocol_ops *protocol = atomic_load(&pipeline->capture.probe.chosen)
                                              ? protocol_probe_current(&pipeline->capture.probe)
                                              : NULL;
    if (!protocol && (worst == DROP_FOREIGN || worst == DROP_MALFORMED))
        return error_set(err,
                         "no spectrum: none of the %" PRIu64
                         " packets is VITA 49, VDIF or SPEAD; set input.protocol or input.header, "
                         "which `wirefft inspect --config %s` works out",
                         counters->received, config->input.sources.items[0]);
    if (counters->dropped[worst] > counters->packets)
        return error_set(err,
                         "no spectrum: read as %s, %" PRIu64 " of %" PRIu64
                         " packets were dropped as %s: %s",
                         protocol ? protocol->name : "UDP", counters->dropped[worst],
                         counters->received, drop_causes[worst].name, drop_causes[worst].advice);
    if (!counters->packets)
        return error_set(err, "no spectrum: the input held no samples, only context packets");
    if (config->fft.align == ALIGN_COUNTER &&
        counters->samples >= (uint64_t)config_frame_samples(config))
        return error_set(err, "no spectrum: with fft.align = \"counter\" rows start at multiples "
                              "of their length, and no whole frame followed one; shorten the rows");
    if (counters->samples_missing)
        return error_set(err,
                         "no spectrum: no frame of %" PRId64 " samples was whole; lower "
                         "fft.size or raise fft.max_missing",
                         config_frame_samples(config));
    return error_set(err,
                     "no spectrum: %" PRIu64 " samples in %" PRIu64 " segment%s make no "
                     "whole frame of %" PRId64 "; lower fft.size",
                     counters->samples, stats.segments, stats.segments == 1 ? "" : "s",
                     config_frame_samples(config));
}
