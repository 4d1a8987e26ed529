/* fragments.h: puts IP fragments back together, in a fixed amount of memory. */
#pragma once

#include "capture/link.h"

struct fragments;

/* An ordinary frame, valid until the next call. */
struct link_frame {
    const uint8_t *data; /* NULL if there is none */
    size_t bytes;
};

/* Is told of each datagram that will never be whole, with its first fragment if that came. */
typedef void fragments_loss(void *user, struct link_frame first);

struct fragments *fragments_create(fragments_loss *on_loss, void *user);
/* `datagram` is what link_decode made of `frame`. Returns the whole, if this completes it. */
struct link_frame fragments_add(struct fragments *fragments, const uint8_t *frame,
                                const struct datagram *datagram, int64_t arrival_ns);
/* Gives up all that are unfinished. The caller may then free(3) it. */
void fragments_expire_all(struct fragments *fragments);
