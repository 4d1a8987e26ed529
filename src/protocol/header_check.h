/* header_check.h: refuses an input.header that cannot be right. */
#pragma once

#include "config/config.h"

int header_check(const struct config *config, struct error *err);
