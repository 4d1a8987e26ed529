/* iq.h: the settings of the product `iq`, and the paths that hold bare samples. */
#pragma once

#include "config/config.h"

/* Gives the output the products and the format that its path implies, and frames to suit them. */
void iq_apply_defaults(const struct config *config, struct output_config *output);
int iq_check(const struct config *config, const struct output_config *output, struct error *err);
/* Returns the format in which it writes samples of this kind, or zero if it lacks `iq`. */
struct format iq_format(const struct output_config *output, bool is_complex);
/* Fails unless its format suits samples of this kind. */
int iq_check_kind(const struct config *config, const struct output_config *output, bool is_complex,
                  struct error *err);
