/* control.h: the HTTP server on the UNIX socket and on the optional, read-only TCP port. It has no
 * thread of its own: the main loop runs it, so routes read the run's state directly. It never
 * blocks on a client. */
#pragma once

#include "config/config.h"

#include <stdio.h>

struct feed_reader;

struct control;

struct query;

/* A GET route. */
struct route {
    const char *path; /* NULL ends the table; a name may follow one that is a folder */
    const char *content_type;
    /* Writes the body and returns the HTTP status. */
    unsigned (*serve)(void *user, const struct query *query, FILE *body);
    /* May be NULL. Returns the reader whose rows are
     * the reply, or NULL to let `serve` say why there is none. */
    struct feed_reader *(*open_reader)(void *user, const char *name);
};

/* The requests that change something. Their connections are suspended until they are answered. */
enum action {
    ACTION_RELOAD,
    ACTION_SNAPSHOT,
    ACTION_START, /* POST /outputs */
    ACTION_STOP,  /* DELETE /outputs/ID */
    ACTIONS
};

struct request;

/* Returns a numeric parameter of the URL's query, or NaN if it is missing or not a finite
 * number. */
double control_query_number(const struct query *query, const char *name);
/* These return `fallback` and "" for a parameter that is missing. A count is from 0 to 2^53. */
uint64_t control_query_count(const struct query *query, const char *name, uint64_t fallback);
const char *control_query_text(const struct query *query, const char *name);

/* Returns what follows the route's own path. */
const char *control_query_name(const struct query *query);

/* Call control_close even if this fails. */
int control_open(struct control **out, const struct config *config, const struct route *routes,
                 void *user, struct error *err);
/* Accepts NULL. */
void control_close(struct control *control);

/* Returns a descriptor that is readable when control_serve has work. Also call control_serve at
 * least twice a second, for its timeouts. */
int control_fd(const struct control *control);
void control_serve(struct control *control);

/* Returns how many rows the readers of /rows/ have skipped. */
uint64_t control_rows_missed(const struct control *control);

/* Marks the waiting requests of this kind as accepted, and returns whether there are any. */
bool control_accept(struct control *control, enum action action);
/* Answers the accepted requests of this kind. Any that arrived since control_accept keep waiting.
 */
void control_answer(struct control *control, enum action action, unsigned status, const char *text);

/* Returns the waiting request of this kind that came after `after`, or with NULL the oldest. */
struct request *control_next(struct control *control, enum action action,
                             const struct request *after);
/* Returns the body of a POST, or the ID of a DELETE. */
const char *control_argument(const struct request *request, size_t *length);
/* Answers one request, which is then gone. The text of a success is JSON. */
void control_reply(struct control *control, struct request *request, unsigned status,
                   const char *text);
