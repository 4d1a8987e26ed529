/* copies.h: times plain copies between pinned memory and the GPU, which limit the throughput of any
 * pipeline. */
#pragma once

#include "engine/engine.h"

int copies_time(struct copy_rates *rates, struct error *err);
