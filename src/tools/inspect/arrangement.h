/* arrangement.h: guesses how the numbers of a payload make samples: real or complex, and of how
 * many signals. Each arrangement gets a predictor with as many coefficients in all, and the one
 * that leaves the least is taken. */
#pragma once

#include "config/config.h"
#include "tools/inspect/words.h"

struct arrangement {
    struct sample_layout layout;
    bool is_domain_known; /* the samples show whether they are real or complex */
    unsigned idle_bits;   /* top bits that no sample needs */
};

/* Keeps to the keys that `config` sets. `step` is the counter's, which may be the samples in a
 * payload; or 0. */
struct arrangement arrangement_guess(struct payloads payloads, struct format format,
                                     const struct config *config, int64_t step);
