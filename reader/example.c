/* Prints the strongest bin of each row of shm:spectra, an output with the product `power`. */
#include <stdio.h>
#include <wirefft-ring.h>

int main(int argc, char **argv)
{
    struct wirefft_ring *ring =
        wirefft_ring_open(argc > 1 ? argv[1] : "spectra", WIREFFT_FROM_OLDEST);
    for (const struct wirefft_row *row; ring && (row = wirefft_ring_read(ring, 1000));) {
        const float *power = wirefft_ring_field(ring, "power", NULL);
        size_t peak = 0;
        for (size_t bin = 0; power && bin < row->bins; bin++)
            peak = power[bin] > power[peak] ? bin : peak;
        printf("row %ju (%ju missed): %.0f Hz\n", (uintmax_t)row->number, (uintmax_t)row->missed,
               row->first_frequency_hz[0] + (double)peak * row->bin_width_hz);
    }
    perror("no more rows");
    wirefft_ring_close(ring);
}
