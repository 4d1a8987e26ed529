#include "placement/track.h"

#include "base/bytes.h"

#include <math.h>

static const double farthest_bits = 0x1p60;

uint32_t track_payload_bits(const struct track *track, const struct packet *packet)
{
    bool whole = track->counting.padded || track->counting.unit == UNIT_SAMPLES;
    return whole ? packet->bits - packet->bits % track->instant_bits : packet->bits;
}

int64_t track_tick_bits(const struct track *track)
{
    const int64_t unit_bits[] = {
        [UNIT_PACKETS] = track->usual_bits, [UNIT_SAMPLES] = track->instant_bits, [UNIT_BYTES] = 8};
    return unit_bits[track->counting.unit] * track->counting.scale;
}

/* Exactly half the range counts as forwards. */
static int64_t ticks_between(const struct track *track, uint64_t from, uint64_t to)
{
    uint64_t mask = low_bits(track->counting.bits), ahead = (to - from) & mask;
    return (int64_t)(ahead > mask / 2 + 1 ? ahead | ~mask : ahead);
}

bool track_count_distance(const struct track *track, uint64_t from, uint64_t to, int64_t *bits)
{
    return !__builtin_mul_overflow(ticks_between(track, from, to), track_tick_bits(track), bits) &&
           fabs((double)*bits) < farthest_bits;
}

int64_t track_window_bits(const struct track *track, int64_t reorder)
{
    double window = track->counting.local ? 0 : (double)reorder * track->usual_bits;
    double half_range = (double)low_bits(track->counting.bits - 1) * (double)track_tick_bits(track);
    return (int64_t)(track->is_timed ? window : fmin(window, half_range));
}

bool stamp_equal(struct stamp a, struct stamp b)
{
    return a.kind == b.kind && a.seconds == b.seconds && a.fraction == b.fraction;
}

double track_stamp_distance(const struct track *track, struct stamp from, struct stamp to)
{
    double seconds = (double)((int64_t)to.seconds - from.seconds);
    double fraction = (double)(int64_t)(to.fraction - from.fraction);
    double samples = to.kind == STAMP_PICOSECONDS
                         ? (seconds * 1e12 + fraction) * track->stamp_rate_hz * 1e-12
                         : seconds * track->stamp_rate_hz + fraction;
    return samples * track->instant_bits;
}

static bool has_fresh_stamp(const struct track *track, const struct packet *packet)
{
    return track->is_stamped && packet->stamp.kind == track->stamp.kind &&
           !stamp_equal(packet->stamp, track->stamp);
}

double track_drift_s(const struct track *track, const struct packet *packet, int64_t position,
                     bool from_first)
{
    if (!has_fresh_stamp(track, packet))
        return 0;
    double stamped =
        track_stamp_distance(track, from_first ? track->first_stamp : track->stamp, packet->stamp);
    int64_t counted = position - (from_first ? track->first_position : track->stamp_position);
    return (stamped - (double)counted) / (track->stamp_rate_hz * track->instant_bits);
}

/* Bits from the head to a packet `steps` on, if those between are of the usual size. */
static int64_t step_distance(const struct track *track, int64_t steps, uint32_t bits)
{
    if (steps > 0)
        return track->bits + (steps - 1) * track->usual_bits;
    return steps == 0 ? 0 : (steps + 1) * track->usual_bits - bits;
}

/* For packets that count themselves with few bits, vary in size and may carry a timestamp. */
static enum fit locate_padded(const struct track *track, const struct packet *packet, uint32_t bits,
                              int64_t *distance)
{
    int64_t ticks = ticks_between(track, track->count, packet->count);
    *distance = step_distance(track, ticks, bits);
    if (!track->is_timed || !has_fresh_stamp(track, packet))
        return track->sizes_vary && ticks != 0 && ticks != 1 ? FIT_NOWHERE : FIT_OK;

    double stamped = track_stamp_distance(track, track->stamp, packet->stamp) +
                     (double)(track->stamp_position - track->position);
    double error = stamped - (double)*distance;
    if (fabs(error) <= track->jitter_bits)
        return FIT_OK;
    if (fabs(stamped) >= farthest_bits)
        return FIT_NOWHERE;

    double range = (double)low_bits(track->counting.bits) + 1;
    int64_t wraps = llrint(error / track->usual_bits / range);
    if (track->sizes_vary && (wraps || (ticks != 0 && ticks != 1))) {
        *distance = llrint(stamped / track->instant_bits) * track->instant_bits;
        return FIT_OK;
    }
    int64_t wrapped = step_distance(track, ticks + wraps * (int64_t)range, bits);
    if (!wraps || fabs(stamped - (double)wrapped) <= track->usual_bits / 2.0 + track->jitter_bits) {
        *distance = wrapped;
        return FIT_OK;
    }
    /* No number of wraps explains the timestamp. If the count runs on, the clock has stepped. */
    if (ticks != 1)
        return FIT_NOWHERE;
    return fabs(error) <= track->step_bits ? FIT_OK : FIT_CLOCK_STEP;
}

enum fit track_locate(const struct track *track, const struct packet *packet, int64_t *position)
{
    uint32_t bits = track_payload_bits(track, packet);
    int64_t distance = 0;
    enum fit fit = FIT_OK;
    if (bits == 0 || (track->counting.unit == UNIT_PACKETS && !track->counting.padded &&
                      bits != track->usual_bits))
        fit = FIT_WRONG_SIZE;
    else if (track->counting.padded)
        fit = locate_padded(track, packet, bits, &distance);
    else if (!track_count_distance(track, track->count, packet->count, &distance))
        fit = FIT_NOWHERE;
    *position = track->position + (fit == FIT_OK ? distance : 0);
    return fit;
}

void track_advance(struct track *track, const struct packet *packet, int64_t position)
{
    track->count = packet->count;
    track->position = position;
    track->bits = track_payload_bits(track, packet);
    track->sizes_vary |= track->bits != track->usual_bits;
    if (has_fresh_stamp(track, packet)) {
        track->stamp = packet->stamp;
        track->stamp_position = position;
    }
}

struct track track_restart(const struct track *like, const struct packet *packet)
{
    struct track track = *like;
    track.count = packet->count;
    track.bits = track_payload_bits(like, packet);
    track.stamp = track.first_stamp = packet->stamp;
    track.position = track.stamp_position = track.first_position = 0;
    if (!track.usual_bits || (track.counting.unit == UNIT_PACKETS && !track.counting.padded))
        track.usual_bits = MAX(track.bits, 1);
    return track;
}
