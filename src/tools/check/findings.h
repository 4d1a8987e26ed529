/* findings.h: whether this host is tuned for a config. Each finding comes with the command that
 * mends it. */
#pragma once

#include "pipeline/pipeline.h"

struct findings {
    FILE *out;
    unsigned n_failures;
};

enum severity {
    SEVERITY_OK,
    SEVERITY_ADVICE,  /* it would run, but less well than it could */
    SEVERITY_FAILURE, /* it would not run */
};

struct command_text {
    char text[PATH_MAX + 128];
};

/* `command` may be NULL. */
void findings_add(struct findings *findings, enum severity severity, const char *command,
                  const char *format, ...) PRINTF_LIKE(4, 5);
/* A command with one argument, quoted for a shell. */
struct command_text findings_quote(const char *before, const char *argument, const char *after);
/* The number that a file starts with, or NaN. */
double findings_read_number(const char *folder, const char *name);
/* NaN unless the config gives the rate and the format. */
double findings_input_bits_per_s(const struct config *config);

/* network.c */
void check_network(struct findings *findings, const struct config *config);
/* engine.c. These need a pipeline that has been sized. */
void check_engine(struct findings *findings, const struct pipeline *pipeline);
void check_pinning(struct findings *findings, const struct pipeline *pipeline);
/* folders.c */
void check_folders(struct findings *findings, const struct config *config);
