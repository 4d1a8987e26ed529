/* screen.h: draws one screen of `wirefft top` from the responses to /status and /spectrum. */
#pragma once

#include "base/error.h"

#include <jansson.h>
#include <stdio.h>

struct screen {
    unsigned width, height;
    bool is_terminal, is_unicode;
    json_t *status, *previous_status, *spectrum; /* each may be NULL */
    struct error error;                          /* the reason, if `status` is NULL */
};

/* Returns the width of the spectrum plot, in characters. */
unsigned screen_columns(const struct screen *screen);
void screen_draw(const struct screen *screen, FILE *out);
