/* control.h: the HTTP server on the UNIX socket and on the optional, read-only TCP port. It has no
 * thread of its own: the main loop runs it, so routes read the run's state directly. It never
 * blocks on a client. */
#pragma once

#include "config/config.h"

#include <stdio.h>

struct control;

struct query;

/* A GET route. */
struct route {
    const char *path; /* NULL ends the table */
    const char *content_type;
    /* Writes the body and returns the HTTP status. */
    unsigned (*serve)(void *user, const struct query *query, FILE *body);
};

/* The POST routes. A POST's connection is suspended until the main loop calls control_answer. */
enum post {
    POST_RELOAD,
    POST_SNAPSHOT,
    POSTS
};

/* Returns a numeric parameter of the URL's query, or NaN if it is missing or not a finite
 * number. */
double control_query_number(const struct query *query, const char *name);

/* Call control_close even if this fails. */
int control_open(struct control **out, const struct config *config, const struct route *routes,
                 void *user, struct error *err);
/* Accepts NULL. */
void control_close(struct control *control);

/* Returns a descriptor that is readable when control_serve has work. Also call control_serve at
 * least twice a second, for its timeouts. */
int control_fd(const struct control *control);
void control_serve(struct control *control);

/* Marks the waiting POSTs of this kind as accepted, and returns whether there are any. */
bool control_accept(struct control *control, enum post post);
/* Answers the accepted POSTs of this kind. Any that arrived since control_accept keep waiting. */
void control_answer(struct control *control, enum post post, unsigned status, const char *text);
