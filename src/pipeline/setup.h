/* setup.h: a config with the writers of its outputs: what a reload replaces. */
#pragma once

#include "output/writer.h"

struct setup {
    const struct config *config;
    struct writer *writers[MAX_OUTPUTS];
};
