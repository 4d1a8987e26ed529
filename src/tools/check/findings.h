/* findings.h: the checks of whether this host is tuned for a config. A finding is one line of the
 * result, and a problem comes with the shell command that fixes it. */
#pragma once

#include "pipeline/pipeline.h"

struct findings {
    FILE *out;
    unsigned n_failures;
};

enum severity {
    SEVERITY_OK,
    SEVERITY_ADVICE,  /* the config would run, but less well than it could */
    SEVERITY_FAILURE, /* the config would not run */
};

struct command_text {
    char text[PATH_MAX + 128];
};

/* Prints a finding. Unless the severity is SEVERITY_OK, it also prints `command`, which may be
 * NULL. */
void findings_add(struct findings *findings, enum severity severity, const char *command,
                  const char *format, ...) PRINTF_LIKE(4, 5);
/* Returns the command `before 'argument'after`, with the argument quoted for a shell. */
struct command_text findings_quote(const char *before, const char *argument, const char *after);
/* Returns the number at the start of the file `folder`/`name`, or NaN. */
double findings_read_number(const char *folder, const char *name);
/* Returns the input's data rate, or NaN unless the config gives the sample rate and the format. */
double findings_input_bits_per_s(const struct config *config);

/* network.c */
void check_network(struct findings *findings, const struct config *config);
/* engine.c. Call pipeline_size before these. */
void check_engine(struct findings *findings, const struct pipeline *pipeline);
void check_pinning(struct findings *findings, const struct pipeline *pipeline);
/* folders.c */
void check_folders(struct findings *findings, const struct config *config);
