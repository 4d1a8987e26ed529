/* setup.h: a setup is a config together with the writers of its outputs. A reload replaces it. */
#pragma once

#include "output/writer.h"

struct setup {
    const struct config *config;
    struct writer *writers[MAX_OUTPUTS];
};

/* Any thread. Whether any writer has given up, which ends the run. */
static inline bool setup_has_stopped_writer(const struct setup *setup)
{
    for (unsigned i = 0; i < setup->config->n_outputs; i++)
        if (atomic_load(&setup->writers[i]->has_stopped))
            return true;
    return false;
}
