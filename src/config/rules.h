/* rules.h: the rules between keys. */
#pragma once

#include "config/config.h"

int rules_check(const struct config *config, struct error *err);
