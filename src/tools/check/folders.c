/* Checks that the folders a run writes into are writable and have enough free space. */
#include "tools/check/findings.h"

#include "base/quantity.h"

#include <errno.h>
#include <libgen.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* An output with no `keep` size limit should have disk space for at least this long. */
static const double min_recording_s = 3600;

/* Returns NaN if the config does not determine the row rate. */
static double output_bytes_per_s(const struct config *config, const struct output_config *output)
{
    struct signal_info signals[MAX_SIGNALS];
    struct segment segment = plan_guess_segment(signals, config, 1);
    struct plan plan = {0};
    struct error unused;
    bool is_known =
        plan_make(&plan, config, output, &segment, &(struct engine){0}, false, &unused) == 0 &&
        !*plan.idle_reason.text &&
        (config->input.sample_rate > 0 ||
         !(output->average || products_are_per_frame(output->products)));
    double rate =
        is_known ? (double)(output_kind(output->path)->row_bytes(output, &plan.reducer.layout) *
                            plan.segment.rate_hz / plan.average / plan.transform.grid.hop)
                 : NAN;
    plan_free(&plan);
    return rate;
}

/* errno must still hold the reason. */
static void report_unwritable_folder(struct findings *findings, const char *folder)
{
    struct command_text command = errno == ENOENT
                                      ? findings_quote("mkdir -p", folder, "")
                                      : findings_quote("sudo chown \"$USER\"", folder, "");
    findings_add(findings, SEVERITY_FAILURE, command.text, "cannot write into %s: %m", folder);
}

static void check_output(struct findings *findings, const struct config *config,
                         const struct output_config *output)
{
    char folder[PATH_MAX];
    struct statvfs disk;
    pattern_fixed_folder(output->path, folder);
    if (access(folder, W_OK | X_OK) < 0 || statvfs(folder, &disk) < 0) {
        report_unwritable_folder(findings, folder);
        return;
    }
    double free_bytes = (double)disk.f_bavail * (double)disk.f_frsize,
           rate = output_bytes_per_s(config, output);
    double seconds = output->duration > 0 ? (double)output->duration
                                          : fmax((double)output->keep.seconds, min_recording_s);
    double needed = output->keep.bytes ? (double)output->keep.bytes : rate * seconds;
    char detail[128] = "";
    if (output->keep.bytes)
        text_append(detail, sizeof(detail), ", and keep allows %s",
                    quantity_label_bytes(needed).text);
    else if (!isnan(rate))
        text_append(detail, sizeof(detail), ", enough for %.4g hours at %s/s",
                    free_bytes / rate / 3600, quantity_label_bytes(rate).text);
    findings_add(
        findings, needed > free_bytes || !disk.f_bavail ? SEVERITY_ADVICE : SEVERITY_OK,
        findings_quote("df -h", folder, "   # then make room, or set rotate and a keep that fits")
            .text,
        "%s has %s free for %s%s", folder, quantity_label_bytes(free_bytes).text, output->path,
        detail);
}

/* A run creates the snapshot folder itself, but not its parents. */
static void check_snapshots(struct findings *findings, const struct config *config)
{
    char folder[PATH_MAX];
    pattern_fixed_folder(config->snapshot.path, folder);
    const char *needed = access(folder, F_OK) < 0 && errno == ENOENT ? dirname(folder) : folder;
    if (access(needed, W_OK | X_OK) < 0)
        report_unwritable_folder(findings, needed);
}

void check_folders(struct findings *findings, const struct config *config)
{
    struct error err;
    int detect = config_find_role(config, ROLE_DETECT);
    if (detect >= 0 && path_check(config, &config->outputs[detect], &err) < 0)
        findings_add(findings, SEVERITY_FAILURE, NULL, "%s", err.text);
    for (unsigned i = 0; i < config->n_listed; i++)
        if (output_kind(config->outputs[i].path)->suffix)
            check_output(findings, config, &config->outputs[i]);
    if (config->snapshot.path)
        check_snapshots(findings, config);
    if (config->control.output_dir && access(config->control.output_dir, W_OK | X_OK) < 0)
        report_unwritable_folder(findings, config->control.output_dir);
    if (!config->control.socket)
        return;
    char folder[PATH_MAX];
    pattern_fixed_folder(config->control.socket, folder);
    if (access(folder, W_OK | X_OK) < 0)
        findings_add(findings, SEVERITY_ADVICE,
                     findings_quote("sudo install -d -o \"$USER\"", folder, "").text,
                     "control.socket cannot be made in %s: %m; the systemd units make /run/wirefft "
                     "themselves",
                     folder);
}
