/* control.h: HTTP on the UNIX socket and on the optional, read-only TCP port. It has no thread: the
 * main loop runs it, so routes read the run's state directly, and no client is ever waited for. */
#pragma once

#include "config/config.h"

#include <stdio.h>

struct control;

struct route {
    const char *path; /* of a GET; NULL ends the table */
    const char *content_type;
    /* Writes the body and returns the HTTP status. */
    unsigned (*serve)(void *user, FILE *body);
};

/* control_close follows whether or not this succeeds. */
int control_open(struct control **out, const struct control_config *config,
                 const struct route *routes, void *user, struct error *err);
/* Accepts NULL. */
void control_close(struct control *control);

/* Readable when control_serve has something to do. It is also to be called twice a second. */
int control_fd(const struct control *control);
void control_serve(struct control *control);

/* Takes on the POST /reload requests that wait, and returns whether there are any. */
bool control_take_reloads(struct control *control);
/* Answers the requests that were taken on. */
void control_answer_reloads(struct control *control, unsigned status, const char *text);
