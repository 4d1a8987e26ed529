#include "capture/bad_checksums.h"

#include "base/bounds.h"
#include "base/clock.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns the number that stands `skip` words after the last `label` in a file, or 0. */
static uint64_t read_count(const char *path, const char *label, int skip)
{
    char text[8192] = "", *at = NULL;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    ssize_t got = read(fd, text, sizeof(text) - 1);
    close(fd);
    for (char *next = text; got > 0 && (next = strstr(next, label));)
        at = next += strlen(label);
    for (; at && skip; skip--)
        strtoull(at, &at, 10);
    return at ? strtoull(at, NULL, 10) : 0;
}

static void update(struct bad_checksums *state)
{
    /* InCsumErrors is the seventh column. */
    uint64_t total = read_count("/proc/self/net/snmp", "\nUdp:", 6) +
                     read_count("/proc/self/net/snmp6", "Udp6InCsumErrors", 0);

    state->unclaimed += total - MIN(total, state->total);
    state->total = total;
}

void bad_checksums_expire(struct bad_checksums *state, int64_t now_ns)
{
    if (state->expired_ns && now_ns - state->expired_ns < NS_PER_S)
        return;
    /* The growth just read may be of drops that the socket has yet to report. */
    state->unclaimed = 0;
    update(state);
    state->unclaimed = state->expired_ns ? state->unclaimed : 0;
    state->expired_ns = now_ns;
}

uint64_t bad_checksums_claim(struct bad_checksums *state, uint64_t drops, int64_t now_ns)
{
    /* In a plain overflow, reading the count for each batch would make things worse. */
    if (state->unclaimed < drops && now_ns >= state->overflows_until_ns) {
        update(state);
        state->overflows_until_ns = state->unclaimed ? 0 : now_ns + 50 * NS_PER_MS;
    }
    uint64_t claimed = MIN(drops, state->unclaimed);
    state->unclaimed -= claimed;
    return claimed;
}
