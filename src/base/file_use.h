/* file_use.h: finds out whether a file is being written, and whether an open file has been
 * removed. */
#pragma once

#include <stdbool.h>

/* Marks the file as being written, for as long as `fd` is open. Other hosts see the mark too, if
 * the file system shares locks. */
void file_mark_writing(int fd);
/* Whether the file has that mark, or any process of this host has it open for writing. */
bool file_is_being_written(const char *path);
/* Whether the file that `fd` refers to will be gone once it is closed. */
bool file_is_removed(int fd);
/* Returns a read-only descriptor for the same regular file, or -1. */
int file_reopen(int fd);
/* Waits until the file is on the disk. A pipe or a device has nothing to wait for. */
int file_sync(int fd);
/* Call after a read or write has failed. An inherited pipe may have O_NONBLOCK, so on EAGAIN this
 * waits for poll's `events`. */
bool file_should_retry(int fd, short events);
/* Lets the process open as many files as it may, and returns that number. */
unsigned long file_raise_limit(void);
