/* fragments.h: reassembles IP fragments, in a fixed amount of memory. */
#pragma once

#include "capture/link.h"

struct fragments;

/* A link-layer frame with unfragmented IP headers, valid until the next call. */
struct link_frame {
    const uint8_t *data; /* NULL if there is none */
    size_t bytes;
    int link_type;
    bool is_copy;      /* the same datagram has been returned before */
    uint64_t began_at; /* the number, from 1, of the first of its fragments to arrive */
};

/* Called for each datagram that cannot be completed, with its first fragment if that arrived. */
typedef void fragments_loss(void *user, struct link_frame first);

struct fragments *fragments_create(fragments_loss *on_loss, void *user);
/* Adds one fragment; `datagram` is link_decode's result for `frame`. Returns the reassembled frame
 * if this fragment completes it, and otherwise a frame with NULL data. */
struct link_frame fragments_add(struct fragments *fragments, const uint8_t *frame,
                                const struct datagram *datagram, int64_t arrival_ns);
/* Reports as lost the incomplete datagrams between the same hosts that began before this one. */
void fragments_expire_before(struct fragments *fragments, const struct datagram *datagram);
/* Reports every incomplete datagram as lost. The caller may then free(3) `fragments`. */
void fragments_expire_all(struct fragments *fragments);
