/* inspect.h: what is on a wire or in a file. */
#pragma once

#include "config/config.h"

enum inspect_style {
    INSPECT_TEXT,
    INSPECT_JSON,
    INSPECT_CONFIG,
};

/* Prints on standard output. The request names one source. */
int inspect_run(const struct config_request *request, enum inspect_style style,
                bool (*must_stop)(void), struct error *err);
