#include "base/counters.h"

#include "base/text.h"

#include <inttypes.h>

const struct drop_info drop_causes[DROP_CAUSES] = {
    [DROP_KERNEL] = {"kernel",
                     "the kernel's receive buffer overflowed before capture read it; raise "
                     "input.socket_buffer and the sysctl net.core.rmem_max"},
    [DROP_RING] = {"ring", "the input buffer was full because the engine fell behind; raise "
                           "compute.ring_size for bursts, or lower fft.overlap or the rate"},
    [DROP_LATE] =
        {"late", "they came after their samples had been counted as missing; raise input.reorder"},
    [DROP_DUPLICATE] =
        {"duplicate",
         "the same samples had already come, as when a mirror port shows each frame twice"},
    [DROP_STRAY] = {"stray", "their counter or signal id fitted no packets around them; if most "
                             "are, check input.header with `wirefft inspect`"},
    [DROP_MALFORMED] = {"malformed",
                        "their length does not fit their header or their neighbours, or their VDIF "
                        "frame number does not fit the rate; check input.protocol, input.header "
                        "and input.sample_rate with `wirefft inspect`"},
    [DROP_FOREIGN] =
        {"foreign", "they are not samples of this protocol, this sender and these signals; check "
                    "input.protocol, input.header.match and input.signals with `wirefft inspect`"},
    [DROP_NO_CONTEXT] = {"no_context", "no context packet gave their rate and format; set "
                                       "input.sample_rate and input.format"},
    [DROP_TRUNCATED] = {"truncated", "the capture's snap length cut them short; capture again with "
                                     "tcpdump -s 0"},
    [DROP_FRAGMENT] =
        {"fragment",
         "some of their IP fragments never came; raise the MTU or send smaller packets"},
    [DROP_INVALID] = {"invalid", "the sender flagged their samples as not valid"},
    [DROP_CHECKSUM] = {"checksum", "the kernel found their UDP checksum wrong; make the sender "
                                   "write a right one, or 0 for none"},
};

struct counters counters_since(const struct counters *now, const struct counters *before)
{
    struct counters change = *now;
    change.received -= before->received;
    change.packets -= before->packets;
    change.context -= before->context;
    change.bytes -= before->bytes;
    change.samples -= before->samples;
    change.samples_missing -= before->samples_missing;
    change.non_finite -= before->non_finite;
    for (int cause = 0; cause < DROP_CAUSES; cause++)
        change.dropped[cause] -= before->dropped[cause];
    return change;
}

uint64_t counters_dropped(const struct counters *counters)
{
    uint64_t total = 0;
    for (int cause = 0; cause < DROP_CAUSES; cause++)
        total += counters->dropped[cause];
    return total;
}

void counters_list_drops(const struct counters *counters, char *text, size_t size)
{
    const char *separator = "";
    for (int cause = 0; cause < DROP_CAUSES; cause++) {
        if (!counters->dropped[cause])
            continue;
        text_append(text, size, "%s%" PRIu64 " %s", separator, counters->dropped[cause],
                    drop_causes[cause].name);
        separator = ", ";
    }
    if (!*separator)
        text_append(text, size, "none");
}

void counters_add_non_finite(struct counters *counters, uint64_t samples)
{
    counters->samples_missing += samples;
    counters->non_finite += samples;
}

double counters_missing_share(const struct counters *counters)
{
    double missing = (double)counters->samples_missing;
    return missing > 0
               ? missing / (missing + (double)counters->samples - (double)counters->non_finite)
               : 0;
}
