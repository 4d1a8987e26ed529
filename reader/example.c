/* Prints the strongest bin of each row of shm:NAME, an output with `power`, until its run ends.
 * With a second argument it leaves out what the ring already holds, and waits for a run. */
#include <errno.h>
#include <stdio.h>
#include <wirefft-ring.h>

int main(int argc, char **argv)
{
    enum wirefft_start start = argc > 2 ? WIREFFT_FROM_NOW : WIREFFT_FROM_OLDEST;
    struct wirefft_ring *ring = argc > 1 ? wirefft_ring_open(argv[1], start) : NULL;
    while (ring && !wirefft_ring_has_ended(ring)) {
        const struct wirefft_row *row = wirefft_ring_read(ring, 100);
        if (!row && errno == ETIMEDOUT)
            continue;
        const float *power = row ? wirefft_ring_field(ring, "power", NULL) : NULL;
        if (!power)
            break;
        size_t peak = 0;
        for (size_t bin = 0; bin < row->bins; bin++)
            peak = power[bin] > power[peak] ? bin : peak;
        printf("row %ju (%ju missed): %.0f Hz\n", (uintmax_t)row->number, (uintmax_t)row->missed,
               row->first_frequency_hz[0] + (double)peak * row->bin_width_hz);
    }
    int status = !ring || !wirefft_ring_has_ended(ring);
    wirefft_ring_close(ring);
    return status;
}
