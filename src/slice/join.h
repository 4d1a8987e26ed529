/* join.h: `wirefft join`, which combines the outputs of all slices into the files that a single run
 * would have written. */
#pragma once

#include "config/config.h"

/* `names` are the slices' outputs or manifests. A failure leaves existing files unchanged, except
 * any that `force` has already replaced. */
int join_run(const struct text_list *names, const char *output_path, bool force, struct error *err);
