/* memory.h: host memory allocation. Callers check large buffers against memory_available before
 * they allocate them. */
#pragma once

#include <stddef.h>

/* For small allocations only: these exit the process when memory runs out. memory_new zeroes the
 * memory. */
void *memory_new(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
/* Makes room for one more item in an array that only this has sized, by doubling it when its
 * `count` is a power of two. */
void *memory_grow(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *memory_copy_text(const char *text) __attribute__((returns_nonnull));

/* Maps zeroed, page-aligned, resident memory, on huge pages if available. Returns NULL on
 * failure. */
void *memory_map(size_t bytes);
/* Makes zeroed memory resident, because page faults on the packet path could lose packets. */
void memory_touch(void *memory, size_t bytes);
/* Accepts NULL. */
void memory_unmap(void *memory, size_t bytes);

/* Returns how many more bytes this process can allocate: the least that the host, its cgroups and
 * ulimit -v allow. */
size_t memory_available(void);
/* Like memory_available, if no other process held any memory. */
size_t memory_capacity(void);
