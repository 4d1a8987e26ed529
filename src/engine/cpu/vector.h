/* vector.h: VECTORISED compiles a function for x86-64-v3 (AVX2) as well as for the default target.
 * The loader picks the version that the CPU supports. */
#pragma once

/* The ifunc resolver would run before ThreadSanitizer's runtime is initialised. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("default", "arch=x86-64-v3")))
#else
#define VECTORISED
#endif
