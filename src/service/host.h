/* host.h: whether this host is tuned for a config. Each finding comes with the command that mends
 * it. */
#pragma once

#include "pipeline/pipeline.h"

struct findings {
    FILE *out;
    unsigned n_failures;
};

enum verdict {
    VERDICT_OK,
    VERDICT_ADVICE,  /* it would run, but less well than it could */
    VERDICT_FAILURE, /* it would not run */
};

/* `command` may be NULL. */
void host_report(struct findings *findings, enum verdict verdict, const char *command,
                 const char *format, ...) PRINTF_LIKE(4, 5);

void host_check_network(struct findings *findings, const struct config *config);
/* These two need a pipeline that has been sized. */
void host_check_engine(struct findings *findings, const struct pipeline *pipeline);
void host_check_pinning(struct findings *findings, const struct pipeline *pipeline);
void host_check_folders(struct findings *findings, const struct config *config);
