/* control.h: HTTP on the UNIX socket and on the optional, read-only TCP port. It has no thread: the
 * main loop runs it, so routes read the run's state directly, and no client is ever waited for. */
#pragma once

#include "config/config.h"

#include <stdio.h>

struct control;

struct query;

/* A GET. */
struct route {
    const char *path; /* NULL ends the table */
    const char *content_type;
    /* Writes the body and returns the HTTP status. */
    unsigned (*serve)(void *user, const struct query *query, FILE *body);
};

/* The POSTs. Each waits until the main loop has its answer. */
enum post {
    POST_RELOAD,
    POST_SNAPSHOT,
    POSTS
};

/* A number from the URL's query, or NaN. */
double control_query_number(const struct query *query, const char *name);

/* control_close follows whether or not this succeeds. */
int control_open(struct control **out, const struct control_config *config,
                 const struct route *routes, void *user, struct error *err);
/* Accepts NULL. */
void control_close(struct control *control);

/* Readable when control_serve has something to do. It is also to be called twice a second. */
int control_fd(const struct control *control);
void control_serve(struct control *control);

/* Takes on the requests of this kind that wait, and returns whether there are any. */
bool control_take(struct control *control, enum post post);
/* Answers those that were taken on. */
void control_answer(struct control *control, enum post post, unsigned status, const char *text);
