/* copies.h: times bare copies between pinned memory and the GPU: the ceiling of any pipeline. */
#pragma once

#include "engine/engine.h"

int copies_time(struct copy_rates *rates, struct error *err);
