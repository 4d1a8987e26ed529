/* vector.h: marks a loop to be compiled for wider vectors too, and chosen when the program loads.
 */
#pragma once

/* The chooser runs before a sanitizer's runtime is ready for it. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("default", "arch=x86-64-v3")))
#else
#define VECTORISED
#endif
