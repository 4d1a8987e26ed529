#include "tools/inspect/preset_fit.h"

#include "base/json.h"
#include "config/presets.h"
#include "protocol/field.h"
#include "tools/inspect/counters.h"

#include <stdlib.h>

enum {
    JUDGED_PAIRS = 256
};

/* A count of samples may be in ticks of a faster clock, if the preset leaves the divisor open. */
static bool follows(const struct input_config *input, const struct pair *pair, size_t packet_bytes)
{
    const struct header_config *header = &input->header;
    uint32_t payload_bits =
        8 * (uint32_t)(packet_bytes - (size_t)(header->bytes + header->trailer));
    __int128 bits = (__int128)pair_change(pair, header->counter) * header->counter_scale *
                    counting_unit_bits((enum counter_unit)header->counter_unit, payload_bits,
                                       config_stride_bits(input));
    bool is_open = header->counter_unit == UNIT_SAMPLES && !header->counter_divisor &&
                   header->counter.bytes == 8;
    return header_matches(header, pair->after, packet_bytes) &&
           (is_open ? bits > 0 && bits % payload_bits == 0
                    : bits == (__int128)payload_bits * MAX(header->counter_divisor, 1));
}

static bool fits(const struct input_config *input, struct flow_group data, size_t header_bytes,
                 size_t trailer_bytes)
{
    const struct header_config *header = &input->header;
    if ((size_t)header->bytes != header_bytes || (size_t)header->trailer != trailer_bytes ||
        !header->counter.bytes)
        return false;
    struct pairs pairs = pairs_make(data, header->signal, JUDGED_PAIRS);
    size_t count = 0;
    for (size_t i = 0; i < pairs.count; i++)
        count += follows(input, &pairs.items[i], pairs.packet_bytes);
    free(pairs.items);
    return 4 * count > 3 * pairs.count;
}

json_t *preset_fit(struct flow_group data, size_t header_bytes, size_t trailer_bytes)
{
    char **names = presets_list();
    json_t *found = NULL;
    for (char **name = names; *name && !found; name++) {
        char setting[NAME_MAX + 16] = "";
        text_append(setting, sizeof(setting), "input.preset=%s", *name);
        const struct config *config;
        struct error unused;
        if (config_load(&config, &(struct config_request){.settings = {(char *[]){setting}, 1}},
                        &unused) < 0)
            continue;
        found = fits(&config->input, data, header_bytes, trailer_bytes) ? json_text(*name) : NULL;
        config_unref(config);
    }
    presets_free(names);
    return found ? found : json_null();
}
