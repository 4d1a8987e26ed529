/* join.h: `wirefft join`. Makes of all slices the files that one run would have made. */
#pragma once

#include "config/config.h"

/* After a failure, none of the files that it made is left. */
int join_run(const struct text_list *names, const char *output_path, bool force, struct error *err);
