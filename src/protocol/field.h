/* field.h: an unsigned integer at a fixed place in a header. */
#pragma once

#include "base/bytes.h"
#include "config/config.h"

static inline unsigned field_bits(const struct header_field *field)
{
    return (unsigned)(field->bits ? field->bits : field->bytes * 8 - field->shift);
}

static inline int64_t field_byte_offset(const struct header_field *field, int64_t significance)
{
    return field->offset +
           (field->order == ORDER_LITTLE ? significance : field->bytes - 1 - significance);
}

static inline uint64_t field_read(const struct header_field *field, const uint8_t *header)
{
    uint64_t value = 0;
    for (int64_t i = 0; i < field->bytes; i++)
        value |= (uint64_t)header[field_byte_offset(field, i)] << 8 * i;
    return value >> field->shift & low_bits(field_bits(field));
}

static inline void field_write(const struct header_field *field, uint8_t *header, uint64_t value)
{
    uint64_t mask = low_bits(field_bits(field)) << field->shift;
    value = value << field->shift & mask;
    for (int64_t i = 0; i < field->bytes; i++) {
        uint8_t *byte = &header[field_byte_offset(field, i)];
        *byte = (uint8_t)((*byte & ~(mask >> 8 * i)) | value >> 8 * i);
    }
}

/* Whether a packet of this length has every constant of header.match. */
static inline bool header_matches(const struct header_config *header, const uint8_t *data,
                                  size_t bytes)
{
    for (const struct header_match *match = header->matches;
         match < header->matches + header->n_matches; match++)
        if ((size_t)(match->field.offset + match->field.bytes) > bytes ||
            field_read(&match->field, data) != match->value)
            return false;
    return true;
}
