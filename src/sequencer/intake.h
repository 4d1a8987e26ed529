/* intake.h: keeps from the router the parsed packets that are not the signal: those that hold no
 * samples, those of another host, and junk among datagrams that have no header. */
#pragma once

#include "sequencer/headerless.h"
#include "sequencer/owners.h"
#include "sequencer/setup.h"

struct intake {
    const struct sequencer_setup *setup;
    struct counters *counters;
    const struct protocol_ops *protocol;
    bool is_headerless;
    struct owners owners;
    struct headerless headerless[MAX_SOURCES];
    uint32_t lost_before[MAX_SOURCES]; /* to be reported with the source's next data packet */
};

enum intake_result {
    INTAKE_FAILED = -1,
    INTAKE_COUNTED, /* as dropped, or as context */
    INTAKE_PASSED,
    INTAKE_DESCRIBED, /* route `description` first, then check the packet again */
};

/* Forgets all that is known of the senders. */
void intake_set_protocol(struct intake *intake, const struct protocol_ops *protocol);
/* `timeout_ns` is the silence after which a sender is taken to have stopped. */
enum intake_result intake_check(struct intake *intake, struct packet *packet, int64_t timeout_ns,
                                struct packet *description, struct error *err);

/* A short cut for data packets: whether intake_check would plainly pass this one unchanged. */
static inline bool intake_is_plain(struct intake *intake, const struct packet *packet,
                                   int64_t timeout_ns)
{
    return !intake->lost_before[packet->origin.source] &&
           (!packet->origin.host ||
            (!intake->is_headerless && owners_renew(&intake->owners, packet, timeout_ns)));
}
