/* inspect.h: `wirefft inspect`. Reports the flows, protocols and sample formats in a source. */
#pragma once

#include "config/config.h"

enum inspect_style {
    INSPECT_TEXT,
    INSPECT_JSON,
    INSPECT_CONFIG,
};

/* Prints the report on standard output. The request must name exactly one source. */
int inspect_run(const struct config_request *request, enum inspect_style style,
                bool (*must_stop)(void), struct error *err);
