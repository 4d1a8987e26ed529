/* preset_fit.h: finds the preset that describes some packets. */
#pragma once

#include "tools/inspect/flow_group.h"

#include <jansson.h>

/* Returns the name of a preset whose header and trailer have these lengths, and by which the
 * packets follow each other; or JSON's null. */
json_t *preset_fit(struct flow_group data, size_t header_bytes, size_t trailer_bytes);
