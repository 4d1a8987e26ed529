/* memory.h: host memory. Large buffers are checked against what is free before they are made. */
#pragma once

#include <stddef.h>

/* For small bookkeeping only: zeroed, and the process ends if even that little cannot be had. */
void *memory_new(size_t count, size_t size) __attribute__((returns_nonnull));
void *memory_resize(void *old, size_t count, size_t size) __attribute__((returns_nonnull));
char *memory_copy_text(const char *text) __attribute__((returns_nonnull));

/* Zeroed, page-aligned and resident, on huge pages where the kernel has them. NULL if refused. */
void *memory_map(size_t bytes);
/* Accepts NULL. */
void memory_unmap(void *memory, size_t bytes);

/* Bytes this process can still take: the least of what the host, its cgroups and ulimit -v allow.
 */
size_t memory_available(void);
