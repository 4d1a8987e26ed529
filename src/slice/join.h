/* join.h: `wirefft join`. Makes of all slices the files that one run would have made. */
#pragma once

#include "config/config.h"

/* A failure leaves what was there before as it was. */
int join_run(const struct text_list *names, const char *output_path, bool force, struct error *err);
