#include "capture/arrival.h"

#include "base/bounds.h"
#include "base/clock.h"

/* A packet that waited in the kernel across a step bears the old clock. Of the two readings, the
 * right one is the later that does not lie in the future. */
static int64_t choose_reading(const struct arrival_clock *clock, int64_t utc_ns)
{
    int64_t old_ns = utc_ns - clock->old_offset_ns, new_ns = utc_ns - clock->offset_ns;
    return old_ns <= clock->stepped_ns && (old_ns > new_ns || new_ns > clock->read_ns) ? old_ns
                                                                                       : new_ns;
}

int64_t arrival_convert(struct arrival_clock *clock, int64_t utc_ns)
{
    int64_t arrival_ns = choose_reading(clock, utc_ns);
    if (arrival_ns > clock->read_ns || arrival_ns < clock->last_ns - NS_PER_MS) {
        int64_t offset_ns = clock_utc_offset_ns();
        clock->read_ns = clock_monotonic_ns();
        if (offset_ns != clock->offset_ns) {
            clock->old_offset_ns = clock->offset_ns;
            clock->stepped_ns = clock->read_ns;
            clock->offset_ns = offset_ns;
        }
        arrival_ns = MIN(choose_reading(clock, utc_ns), clock->read_ns);
    }
    return clock->last_ns = MAX(clock->last_ns, arrival_ns);
}
