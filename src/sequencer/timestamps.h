/* timestamps.h: judges from a substream's first packets what their timestamps are good for. */
#pragma once

#include "sequencer/seq_state.h"

/* Sets `sizes_vary` and all that `seq_state` says about timestamps. `is_self_described` means that
 * the rate and format are the sender's own. */
void timestamps_assess(struct seq_state *seq_state, const struct packet *const *packets,
                       size_t count, const struct context *context, bool is_self_described);
