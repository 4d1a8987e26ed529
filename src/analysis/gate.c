#include "analysis/gate.h"

/* Returns the first sample from `from` on whose sender's count, minus fft.offset, is a multiple of
 * `step`. Returns `from` unless fft.align is "counter". */
static int64_t align(const struct fft_config *fft, const struct segment *segment, int64_t from,
                     int64_t step)
{
    int64_t past = (int64_t)((segment->first_count + from - fft->offset) % step);
    return fft->align == ALIGN_COUNTER && from < GATE_NEVER ? from + (step - past) % step : from;
}

int64_t gate_origin(const struct fft_config *fft, const struct segment *segment, int64_t from)
{
    return align(fft, segment, from, config_hop(fft));
}

struct segment gate_segment(const struct fft_config *fft, const struct segment *segment,
                            int64_t origin)
{
    struct segment rows = *segment;
    if (fft->align != ALIGN_COUNTER)
        rows.start_fraction_ns = 0;
    segment_skip(&rows, origin);
    return rows;
}

int64_t gate_round_up(int64_t origin, int64_t step, int64_t sample)
{
    if (sample >= GATE_NEVER)
        return GATE_NEVER;
    return sample <= origin ? origin
                            : MIN(origin + ((sample - origin - 1) / step + 1) * step, GATE_NEVER);
}

/* Returns the first sample whose time, as a row would give it, is not before `time_ns`. */
static int64_t sample_at(const struct gate *gate, const struct segment *rows, int64_t time_ns)
{
    struct sample_clock clock = segment_clock(rows);
    int64_t low = gate->origin, high = GATE_NEVER;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (sample_clock_time_ns(&clock, middle - gate->origin) < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

void gate_begin(struct gate *gate, const struct output_config *output, const struct segment *rows,
                uint64_t average, int64_t origin, int64_t from)
{
    gate->origin = origin;
    gate->hop = config_hop(&output->fft);
    gate->row_samples = (int64_t)average * gate->hop;
    int64_t start = output->start.known ? sample_at(gate, rows, output->start.ns) : origin;
    gate->is_active = true;
    gate->is_waiting = start > MAX(from, origin);
    gate->first = gate->next = align(
        &output->fft, rows, gate_round_up(origin, gate->hop, MAX(start, from)), gate->row_samples);
    if (!gate->has_opened) {
        int64_t begin_ns =
            output->start.known ? output->start.ns : segment_time_ns(rows, gate->first - origin);
        gate->end_ns =
            (int64_t)MIN((__int128)begin_ns + llroundl(output->duration * 1e9L), INT64_MAX);
    }
    gate->end = gate->end_of_duration =
        output->duration > 0 ? sample_at(gate, rows, gate->end_ns) : GATE_NEVER;
}

void gate_limit(struct gate *gate, struct range samples)
{
    gate->is_active = samples.begin != INT64_MAX;
    if (gate->is_active)
        gate->next = MAX(gate->next, gate_round_up(gate->first, gate->row_samples, samples.begin));
    gate->end =
        MIN(gate->end_of_duration, gate_round_up(gate->first, gate->row_samples, samples.end));
}

void gate_inherit(struct gate *gate, const struct gate *earlier)
{
    gate->has_opened = earlier->has_opened;
    gate->end_ns = earlier->end_ns;
}

void gate_pass(struct gate *gate, const struct output_config *output, int64_t sample)
{
    gate->is_waiting &= sample <= gate->first;
    gate->has_passed = (gate->has_opened || output->start.known) && sample >= gate->end_of_duration;
}

void gate_pause(struct gate *gate)
{
    gate->is_active = false;
}

uint64_t gate_skip(struct gate *gate, int64_t sample)
{
    int64_t row = (gate->next - gate->first) / gate->row_samples;
    gate->has_opened = true;
    gate->is_waiting = false;
    gate->next = gate_round_up(gate->first, gate->row_samples, MIN(sample, gate->end));
    return (uint64_t)((gate->next - gate->first) / gate->row_samples - row);
}

struct gate_rows gate_take(struct gate *gate, uint32_t n_frames, bool is_last)
{
    if (!gate->is_active)
        return (struct gate_rows){0};
    int64_t into_row = gate->next < GATE_NEVER ? (gate->next - gate->first) % gate->row_samples : 0,
            samples = into_row + n_frames * gate->hop;
    uint32_t n_parts = (uint32_t)((samples + gate->row_samples - 1) / gate->row_samples);
    struct gate_rows rows = {(uint64_t)(into_row / gate->hop),
                             is_last ? n_parts : (uint32_t)(samples / gate->row_samples), n_parts,
                             gate->next - into_row - gate->origin};
    gate->next += n_frames * gate->hop;
    gate->has_opened |= n_frames > 0;
    gate->is_waiting &= !n_frames;
    gate->is_active = !is_last;
    return rows;
}

int64_t gate_frames_left(const struct gate *gate)
{
    return gate->is_active && gate->next < gate->end ? (gate->end - gate->next - 1) / gate->hop + 1
                                                     : 0;
}

int64_t gate_frames_within_row(const struct gate *gate)
{
    int64_t into_row = (gate->next - gate->first) % gate->row_samples;
    return into_row ? MIN((gate->row_samples - into_row) / gate->hop, gate_frames_left(gate)) - 1
                    : 0;
}
