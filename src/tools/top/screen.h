/* screen.h: draws one screen of `wirefft top` from the answers of /status and /spectrum. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdio.h>

struct screen {
    unsigned width, height;
    bool is_terminal, is_unicode;
    json_t *status, *earlier, *spectrum; /* each may be NULL */
    struct error trouble;                /* why `status` is */
};

/* Of the spectrum. */
unsigned screen_columns(const struct screen *screen);
void screen_draw(const struct screen *screen, FILE *out);
