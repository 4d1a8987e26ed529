/* view.h: the bodies of GET /spectrum and GET /trace, which the live page and `wirefft top` draw.
 * docs/page.md has their parameters. Main thread only. */
#pragma once

#include "pipeline/pipeline.h"
#include "service/control.h"

/* With `is_throttled`, these leave out all levels. */
json_t *view_describe_rows(struct pipeline *pipeline, const struct query *query, bool is_throttled);
json_t *view_describe_trace(struct pipeline *pipeline, const struct query *query,
                            bool is_throttled);
