/* fragments.h: reassembles IP fragments, in a fixed amount of memory. */
#pragma once

#include "capture/link.h"

struct fragments;

/* A link-layer frame with unfragmented IP headers, valid until the next call. */
struct link_frame {
    const uint8_t *data; /* NULL if there is none */
    size_t bytes;
};

/* Called for each datagram that cannot be completed, with its first fragment if that arrived. */
typedef void fragments_loss(void *user, struct link_frame first);

struct fragments *fragments_create(fragments_loss *on_loss, void *user);
/* Adds one fragment; `datagram` is link_decode's result for `frame`. Returns the reassembled frame
 * if this fragment completes it, and otherwise a frame with NULL data. */
struct link_frame fragments_add(struct fragments *fragments, const uint8_t *frame,
                                const struct datagram *datagram, int64_t arrival_ns);
/* Reports every incomplete datagram as lost. The caller may then free(3) `fragments`. */
void fragments_expire_all(struct fragments *fragments);
