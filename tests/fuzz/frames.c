/* Fuzzes link-layer and IP decoding, and fragment reassembly. The first byte picks the link
 * type. */
#include "fuzz.h"

#include "capture/fragments.h"

#include <pcap/dlt.h>

/* Reads the first and last byte, so that ASan catches a frame that lies out of bounds. */
static void read_ends(void *user, struct link_frame frame)
{
    static volatile uint8_t ends;
    if (frame.data && frame.bytes)
        ends = frame.data[0] ^ frame.data[frame.bytes - 1] ^ ends;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes)
{
    static const int links[] = {DLT_EN10MB, DLT_LINUX_SLL, DLT_LINUX_SLL2, DLT_NULL, DLT_RAW};
    static struct fragments *fragments;
    if (!bytes--)
        return 0;
    int link = links[*data++ % COUNT_OF(links)];
    fragments = fragments ? fragments : fragments_create(read_ends, NULL);
    size_t length;
    for (uint8_t *frame; (frame = fuzz_record(&data, &bytes, &length)); free(frame)) {
        struct datagram datagram = link_decode(link, frame, length, false);
        struct link_frame whole = {0};
        if (!datagram.payload && datagram.cause == DROP_FRAGMENT)
            whole = fragments_add(fragments, frame, &datagram, 0);
        if (whole.data)
            datagram = link_decode(link, whole.data, whole.bytes, false);
        read_ends(NULL, (struct link_frame){datagram.payload, datagram.bytes});
    }
    fragments_expire_all(fragments);
    return 0;
}
