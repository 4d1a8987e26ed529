/* sender.h: `wirefft send`. A paced test signal, a file's samples as packets, or a replay. */
#pragma once

#include "tools/sender/schedule.h"

struct send_request {
    const struct config *config; /* input.* describes the packets, as it would for a receiver */
    /* A thread for each. Packets go to them in turn, so N signals to N destinations is one each. */
    struct text_list destinations;
    const char *file; /* or NULL */

    struct waveform_request waveform; /* the tones, noise, seed and lanes */
    uint64_t payload_bytes;           /* at most */
    uint64_t packets;                 /* of each lane; 0: as the config's duration says */
    double speed;                     /* times real time; 0: unpaced */
    bool gso;
    double loss, reorder, duplicate; /* shares of the packets */
    bool (*must_stop)(void);
};

struct send_result {
    uint64_t packets, bytes; /* data packets that left, duplicates included, and their payloads */
    uint64_t lost, reordered, duplicated;
    double seconds;
};

int sender_run(const struct send_request *request, struct send_result *result, struct error *err);
/* The same for a schedule that is already made. */
int sender_transmit(const struct send_request *request, const struct schedule *schedule,
                    struct send_result *result, struct error *err);
/* Sleeps until a time on the monotonic clock. False if a stop was asked for. */
bool sender_wait_until(const struct send_request *request, int64_t due_ns);
