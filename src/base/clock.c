#include "base/clock.h"

#include "base/bounds.h"

#include <ctype.h>
#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static int64_t read_clock(clockid_t id)
{
    struct timespec now;
    clock_gettime(id, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

int64_t clock_monotonic_ns(void)
{
    return read_clock(CLOCK_MONOTONIC);
}

int64_t clock_utc_ns(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_utc_offset_ns(void)
{
    /* All threads use one value, so that their conversions keep the order of events. */
    static _Atomic int64_t known_ns;
    const int64_t precision_ns = 20000;
    int64_t before_ns, utc_ns, after_ns, tries = 0;
    do {
        before_ns = clock_monotonic_ns();
        utc_ns = clock_utc_ns();
        after_ns = clock_monotonic_ns();
    } while (after_ns - before_ns > precision_ns && ++tries < 4);
    int64_t offset_ns = atomic_load(&known_ns);
    if (offset_ns < utc_ns - after_ns - precision_ns ||
        offset_ns > utc_ns - before_ns + precision_ns)
        atomic_store(&known_ns, offset_ns = utc_ns - (before_ns + after_ns) / 2);
    return offset_ns;
}

struct timespec clock_timespec(int64_t ns)
{
    int64_t rest = (ns % NS_PER_S + NS_PER_S) % NS_PER_S;
    return (struct timespec){.tv_sec = (ns - rest) / NS_PER_S, .tv_nsec = rest};
}

void clock_sleep_until(int64_t monotonic_ns)
{
    struct timespec until = clock_timespec(monotonic_ns);
    while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR)
        continue;
}

static const char *parse_fraction(const char *at, int64_t *ns)
{
    *ns = 0;
    if (*at != '.' || !isdigit((unsigned char)at[1]))
        return at;
    at++;
    for (int64_t weight = NS_PER_S / 10; isdigit((unsigned char)*at); weight /= 10)
        *ns += weight * (*at++ - '0');
    return at;
}

int clock_parse_utc(const char *text, int64_t *ns, struct error *err)
{
    struct tm fields = {0}, zone = {0};
    int64_t fraction_ns = 0;
    const char *at = strptime(text, "%Y-%m-%d", &fields);
    at = at && *at && strchr("Tt ", *at) ? strptime(at + 1, "%H:%M:%S", &fields) : NULL;
    if (at) {
        at = parse_fraction(at, &fraction_ns);
        at = *at == 'z' ? at + 1 : strptime(at, "%z", &zone);
    }
    if (!at || *at)
        return error_usage(
            err, "\"%s\" is not a time with a zone, like \"2026-03-01T12:00:00.25Z\"", text);

    int day = fields.tm_mday;
    int64_t seconds = timegm(&fields) - zone.tm_gmtoff;
    if (fields.tm_mday != day)
        return error_usage(err, "\"%s\" is not in the calendar", text);
    if (fields.tm_year < 0 || fields.tm_year > 300)
        return error_usage(err, "\"%s\" is outside the years 1900 to 2200", text);
    *ns = seconds * NS_PER_S + fraction_ns;
    return 0;
}

struct label clock_label_utc(int64_t ns)
{
    struct timespec time = clock_timespec(ns);
    struct tm fields;
    struct label label;
    strftime(label.text, sizeof(label.text), "%Y-%m-%dT%H:%M:%S", gmtime_r(&time.tv_sec, &fields));
    if (time.tv_nsec)
        text_append(label.text, sizeof(label.text), ".%09ld", time.tv_nsec);
    text_append(label.text, sizeof(label.text), "Z");
    return label;
}

/* The midnight after each leap second since 1980, in POSIX seconds. */
static const int64_t leap_seconds[] = {
    362793600, 394329600,  425865600,  489024000,  567993600,  631152000,
    662688000, 709948800,  741484800,  773020800,  820454400,  867715200,
    915148800, 1136073600, 1230768000, 1341100800, 1435708800, 1483228800,
};
static const int64_t gps_epoch_s = 315964800;

int64_t clock_posix_from_gps(int64_t gps_s)
{
    int64_t seconds = gps_s + gps_epoch_s;
    for (size_t i = 0; i < COUNT_OF(leap_seconds) && seconds > leap_seconds[i]; i++)
        seconds--;
    return seconds;
}

int64_t clock_gps_from_posix(int64_t posix_s)
{
    size_t passed = COUNT_OF(leap_seconds);
    while (passed && posix_s < leap_seconds[passed - 1])
        passed--;
    return posix_s - gps_epoch_s + (int64_t)passed;
}

int64_t clock_leap_seconds(int64_t posix_s)
{
    const int64_t before_gps_epoch = 9;
    return clock_gps_from_posix(posix_s) - (posix_s - gps_epoch_s) + before_gps_epoch;
}
