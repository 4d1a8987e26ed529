/* clock.h: host clocks, and UTC as POSIX nanoseconds and as text. */
#pragma once

#include "base/text.h"

#include <stdint.h>
#include <time.h>

#define NS_PER_S INT64_C(1000000000)
#define NS_PER_MS INT64_C(1000000)

int64_t clock_monotonic_ns(void);
int64_t clock_utc_ns(void);
/* Returns UTC less the monotonic time. It changes only when the host's clock is stepped. */
int64_t clock_utc_offset_ns(void);
void clock_sleep_until(int64_t monotonic_ns);
struct timespec clock_timespec(int64_t ns);

/* Parses an RFC 3339 time. The zone is required, since a wrong guess would shift every row's
 * time. */
int clock_parse_utc(const char *text, int64_t *ns, struct error *err);
struct label clock_label_utc(int64_t ns);
/* Converts seconds since the GPS epoch, which include leap seconds, to POSIX seconds. */
int64_t clock_posix_from_gps(int64_t gps_s);
int64_t clock_gps_from_posix(int64_t posix_s);
/* Returns the leap seconds since 1972, for a time from 1980 on. */
int64_t clock_leap_seconds(int64_t posix_s);
