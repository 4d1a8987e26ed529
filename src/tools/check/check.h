/* check.h: `wirefft check`. Reports whether a config is valid and whether this host can run it. */
#pragma once

#include "config/config.h"

/* Prints the findings, and fails if the config cannot run here. A usage error means that the config
 * is wrong on any host. */
int check_run(const struct config *config, struct error *err);
