/* check.h: `wirefft check`. Is the config valid, and could it run on this host? */
#pragma once

#include "config/config.h"

/* A usage error means that the config is wrong on any host. */
int check_run(const struct config *config, struct error *err);
