/* bytes.h: integers in wire order, at any alignment. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

static inline uint16_t load_be16(const uint8_t *at)
{
    return (uint16_t)(at[0] << 8 | at[1]);
}

static inline uint32_t load_be32(const uint8_t *at)
{
    uint32_t value;
    memcpy(&value, at, sizeof(value));
    return be32toh(value);
}

static inline uint64_t load_be64(const uint8_t *at)
{
    return (uint64_t)load_be32(at) << 32 | load_be32(at + 4);
}

static inline uint16_t load_le16(const uint8_t *at)
{
    return __builtin_bswap16(load_be16(at));
}

static inline uint32_t load_le32(const uint8_t *at)
{
    return __builtin_bswap32(load_be32(at));
}

static inline uint64_t load_le64(const uint8_t *at)
{
    return __builtin_bswap64(load_be64(at));
}

/* The stores return the address after the value. */
static inline uint8_t *store_be32(uint8_t *at, uint32_t value)
{
    value = htobe32(value);
    memcpy(at, &value, sizeof(value));
    return at + sizeof(value);
}

static inline uint8_t *store_be64(uint8_t *at, uint64_t value)
{
    return store_be32(store_be32(at, (uint32_t)(value >> 32)), (uint32_t)value);
}

static inline uint8_t *store_le32(uint8_t *at, uint32_t value)
{
    return store_be32(at, __builtin_bswap32(value));
}

static inline uint8_t *store_le64(uint8_t *at, uint64_t value)
{
    return store_be64(at, __builtin_bswap64(value));
}

static inline uint64_t low_bits(unsigned count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}
