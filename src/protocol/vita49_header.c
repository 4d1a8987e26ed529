/* Writes the headers of DIFI packets. */
#include "protocol/vita49.h"

#include "base/clock.h"

uint8_t *vita_write_prologue(const struct tx_packet *tx_packet, uint8_t *at, enum packet_type type,
                             uint32_t body_bits)
{
    const int64_t ps_per_s = 1000 * NS_PER_S;
    double sample = (double)(int64_t)tx_packet->sample;
    int64_t whole = (int64_t)(sample / tx_packet->rate_hz);
    int64_t ps =
        (int64_t)((sample - (double)whole * tx_packet->rate_hz) / tx_packet->rate_hz * 1e12 + 0.5) +
        tx_packet->start_ps;
    uint32_t words = (body_bits + 31) / 32, coarse_timing = (uint32_t)(type == TYPE_CONTEXT) << 24;

    at = store_be32(at, (uint32_t)type << 28 | HAS_CLASS | coarse_timing | TSI_OTHER << 22 |
                            TSF_PICOSECONDS << 20 | (uint32_t)(tx_packet->index & 15) << 16 |
                            (7 + words));
    at = store_be32(at, tx_packet->substream);
    at = store_be32(at, (32 * words - body_bits) << 27 | DIFI_OUI);
    at = store_be32(at, type == TYPE_CONTEXT ? DIFI_CLASS_CONTEXT : 0);
    at = store_be32(at, (uint32_t)(tx_packet->start_s + whole + ps / ps_per_s));
    return store_be64(at, (uint64_t)MAX(ps % ps_per_s, 0));
}

size_t vita_write_header(const struct tx_packet *tx_packet, uint8_t *data)
{
    return (size_t)(vita_write_prologue(tx_packet, data, TYPE_DATA, tx_packet->payload_bits) -
                    data);
}
