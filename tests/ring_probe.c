/* A reader of shm:NAME for tests and benchmarks. It exits when the writer has ended, or after 20 s
 * without a row.
 *
 *   ring-probe NAME list PAUSE_US [stay]
 *       prints each row's number, rows missed, generation and CRC-32; with `stay`, it keeps reading
 *       after the writer has ended
 *   ring-probe NAME time
 *       prints the totals and the delay from packet to reader, over all rows and without the first
 *       half second's, then the sidecar
 */
#include "base/clock.h"
#include "base/histogram.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wirefft-ring.h>

/* The same CRC-32 as zlib's. */
static uint32_t checksum(const uint8_t *data, size_t bytes)
{
    uint32_t crc = UINT32_MAX;
    for (size_t bit = 0; bit < 8 * bytes; bit++)
        crc = crc >> 1 ^ ((crc ^ (uint32_t)data[bit / 8] >> bit % 8) & 1 ? 0xEDB88320U : 0);
    return ~crc;
}

static void print_delays(const char *name, const struct histogram *delays)
{
    printf("; %s: p50 %.0f us, p99 %.0f us, p99.9 %.0f us", name,
           1e6 * histogram_quantile_s(delays, 0.5), 1e6 * histogram_quantile_s(delays, 0.99),
           1e6 * histogram_quantile_s(delays, 0.999));
}

int main(int argc, char **argv)
{
    struct wirefft_ring *ring = argc > 2 ? wirefft_ring_open(argv[1], WIREFFT_FROM_OLDEST) : NULL;
    if (!ring)
        return 2;
    setvbuf(stdout, NULL, _IOLBF, 0);
    bool lists_rows = argc > 3, exits_with_writer = argc <= 4;
    static struct histogram delays, steady_delays;
    int64_t warmup_end_ns = 0;
    uint64_t rows = 0, missed = 0;
    int status = 0;
    for (int idle_polls = 0;
         idle_polls < 200 && !(exits_with_writer && wirefft_ring_has_ended(ring)) && !status;) {
        const struct wirefft_row *row = wirefft_ring_read(ring, 100);
        idle_polls = row ? 0 : idle_polls + 1;
        if (!row) {
            status = errno != ETIMEDOUT && errno != EINTR;
            continue;
        }
        rows++;
        missed += row->missed;
        if (row->arrival_ns) {
            double delay_s = (double)(clock_utc_ns() - row->arrival_ns) * 1e-9;
            warmup_end_ns = warmup_end_ns ? warmup_end_ns : row->arrival_ns + 500 * NS_PER_MS;
            histogram_add(&delays, delay_s, 1);
            histogram_add(&steady_delays, delay_s, row->arrival_ns >= warmup_end_ns);
        }
        if (lists_rows) {
            printf("%" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu32 "\n", row->number, row->missed,
                   row->generation, checksum(row->data, row->bytes));
            usleep((useconds_t)strtol(argv[3], NULL, 10));
        }
    }
    if (status) {
        perror(argv[1]);
    } else if (!lists_rows) {
        printf("%" PRIu64 " rows, %" PRIu64 " missed", rows, missed);
        print_delays("all", &delays);
        print_delays("settled", &steady_delays);
        printf("\n%s\n", rows ? wirefft_ring_sidecar(ring) : "{}");
    }
    wirefft_ring_close(ring);
    return status;
}
