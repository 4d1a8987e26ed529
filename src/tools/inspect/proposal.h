/* proposal.h: a proposal is the list of settings that are needed to receive a flow, beyond those
 * that the user gave and those that the packets state, and of what the packets leave open. */
#pragma once

#include "tools/inspect/flow_group.h"

#include <jansson.h>

enum {
    MAX_PROPOSED = 40
};

struct proposal {
    const struct config_request *request;
    const struct protocol_ops *protocol; /* NULL if the protocol is unknown */
    char *settings[MAX_PROPOSED];        /* KEY=VALUE */
    unsigned count;
    const struct config *config; /* the user's, with these settings applied */
    json_t *flow;                /* the flow's report, which gets the guesses and the questions */
};

/* Call proposal_free afterwards. */
void proposal_begin(struct proposal *proposal, const struct config *config,
                    const struct config_request *request, json_t *flow);
void proposal_free(struct proposal *proposal);

/* Adds a setting, unless the user has set that key. */
void proposal_set(struct proposal *proposal, bool is_guess, const char *key, const char *format,
                  ...) PRINTF_LIKE(4, 5);
/* Sets the keys of a header field. Its width is a guess. */
void proposal_set_field(struct proposal *proposal, const char *name, struct header_field field,
                        bool is_guess);
/* Adds a question, unless the user has answered it by setting `key`. */
void proposal_ask(struct proposal *proposal, const char *key, const char *format, ...)
    PRINTF_LIKE(3, 4);
