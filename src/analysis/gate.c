#include "analysis/gate.h"

/* Returns the first of the samples `from`, `from` + 1, ... at which `count` is a multiple of
 * `step`, given that count at `from`. */
static int64_t round_count(int64_t from, __int128 count, int64_t step)
{
    return from + (step - (int64_t)(count % step)) % step;
}

int64_t gate_origin(const struct fft_config *fft, const struct segment *segment, int64_t from)
{
    if (fft->align != ALIGN_COUNTER && !fft->record_samples)
        return from;
    return round_count(from, segment->first_count + from - fft->offset,
                       fft->record_samples ? fft->record_samples : config_hop(fft));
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

int64_t gate_sample(const struct gate *gate, int64_t frame)
{
    return gate->origin + grid_offset(&gate->grid, frame);
}

/* Returns the first frame that begins at or after `sample`. */
static int64_t frame_at(const struct gate *gate, int64_t sample)
{
    return sample >= GATE_NEVER ? GATE_NEVER : grid_count(&gate->grid, sample - gate->origin);
}

/* Returns the first frame from `frame` on that begins a row. */
static int64_t row_from(const struct gate *gate, int64_t frame)
{
    if (frame <= gate->first || frame >= GATE_NEVER)
        return MAX(frame, gate->first);
    return MIN(round_count(frame, frame - gate->first, gate->average), GATE_NEVER);
}

/* Returns the first sample whose time, as a row would give it, is not before `time_ns`. */
static int64_t sample_at(const struct gate *gate, int64_t time_ns)
{
    int64_t low = gate->origin, high = GATE_NEVER;
    while (low < high) {
        int64_t middle = low + (high - low) / 2;
        if (sample_clock_time_ns(&gate->clock, middle - gate->origin) < time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Puts the first row at or after `sample`. With fft.align = "counter", rows lie at multiples of
 * their length from the sender's count 0. */
static void place_first_row(struct gate *gate, const struct fft_config *fft, int64_t sample)
{
    int64_t frame = frame_at(gate, sample);
    if (fft->align == ALIGN_COUNTER && frame < GATE_NEVER)
        frame = round_count(frame, gate->origin_frame + frame, gate->average);
    gate->first = gate->next = frame;
}

/* A duration that counts from the first frame keeps what is left of it if the time goes back. */
static void fix_end_time(struct gate *gate, const struct output_config *output, int64_t first_ns)
{
    int64_t begin_ns = output->start.known ? output->start.ns : first_ns;
    if (!gate->has_opened)
        gate->end_ns =
            (int64_t)MIN((__int128)begin_ns + llroundl(output->duration * 1e9L), INT64_MAX);
    else if (!output->start.known && first_ns < gate->reached_ns)
        gate->end_ns =
            (int64_t)MAX((__int128)gate->end_ns - gate->reached_ns + first_ns, INT64_MIN);
    gate->reached_ns = first_ns;
}

void gate_begin(struct gate *gate, const struct output_config *output, const struct segment *rows,
                uint64_t average, int64_t origin, int64_t from)
{
    const struct fft_config *fft = &output->fft;
    int64_t period = fft->record_samples ? fft->record_samples : config_hop(fft);
    gate->origin = origin;
    gate->clock = segment_clock(rows);
    gate->grid = config_grid(fft);
    gate->origin_frame =
        (rows->first_count + origin - fft->offset) / period * grid_count(&gate->grid, period);
    gate->average = (int64_t)average;
    gate->is_active = true;
    gate->end = gate->end_of_duration = gate->next_record = GATE_NEVER;
    if (fft->record_samples) {
        int64_t record = round_count(MAX(from, origin), MAX(from - origin, 0), period);
        place_first_row(gate, fft, record);
        gate->is_waiting = output->start.known && !gate->has_opened;
        gate->next_record = gate->is_waiting || output->duration > 0 ? record : GATE_NEVER;
        return;
    }
    int64_t start = output->start.known ? sample_at(gate, output->start.ns) : origin;
    gate->is_waiting = start > MAX(from, origin);
    place_first_row(gate, fft, MAX(start, from));
    fix_end_time(
        gate, output,
        output->start.known ? 0 : segment_time_ns(rows, gate_sample(gate, gate->first) - origin));
    if (output->duration > 0)
        gate->end = gate->end_of_duration = frame_at(gate, sample_at(gate, gate->end_ns));
}

void gate_date_record(struct gate *gate, const struct output_config *output, int64_t time_ns)
{
    int64_t frame = frame_at(gate, gate->next_record);
    gate->next_record += output->fft.record_samples;
    if (gate->is_waiting && frame <= gate->first && time_ns < output->start.ns) {
        place_first_row(gate, &output->fft, gate->next_record);
        return;
    }
    if (frame <= gate->first || gate->has_opened)
        fix_end_time(gate, output, time_ns);
    if (output->duration > 0 && time_ns >= gate->end_ns)
        gate->end = gate->end_of_duration = frame;
    if (output->duration == 0 || time_ns >= gate->end_ns)
        gate->next_record = GATE_NEVER;
}

void gate_limit(struct gate *gate, struct range samples)
{
    gate->is_active = samples.begin != INT64_MAX;
    if (gate->is_active)
        gate->next = MAX(gate->next, row_from(gate, frame_at(gate, samples.begin)));
    gate->end = MIN(gate->end_of_duration, row_from(gate, frame_at(gate, samples.end)));
}

void gate_inherit(struct gate *gate, const struct gate *earlier)
{
    gate->has_opened = earlier->has_opened;
    gate->end_ns = earlier->end_ns;
    gate->reached_ns = earlier->reached_ns;
}

void gate_pass(struct gate *gate, const struct output_config *output, int64_t sample)
{
    gate->is_waiting &= frame_at(gate, sample) <= gate->first;
    gate->has_passed = (gate->has_opened || output->start.known) &&
                       frame_at(gate, sample) >= gate->end_of_duration;
}

void gate_pause(struct gate *gate)
{
    gate->is_active = false;
}

uint64_t gate_skip(struct gate *gate, int64_t n_frames)
{
    int64_t row = (gate->next - gate->first) / gate->average;
    gate->has_opened = true;
    gate->is_waiting = false;
    gate->next = row_from(gate, MIN(gate->next + n_frames, gate->end));
    return (uint64_t)((gate->next - gate->first) / gate->average - row);
}

struct gate_rows gate_take(struct gate *gate, uint32_t n_frames, bool is_last)
{
    if (!gate->is_active)
        return (struct gate_rows){0};
    int64_t carried = gate->next < GATE_NEVER ? (gate->next - gate->first) % gate->average : 0,
            frames = carried + n_frames;
    uint32_t n_parts = (uint32_t)((frames + gate->average - 1) / gate->average);
    struct gate_rows rows = {(uint64_t)carried,
                             is_last ? n_parts : (uint32_t)(frames / gate->average), n_parts,
                             n_parts ? gate->next - carried : 0};
    gate->next += n_frames;
    if (is_last && gate->end_of_duration < GATE_NEVER && gate->next < GATE_NEVER)
        gate->reached_ns = sample_clock_time_ns(&gate->clock, grid_offset(&gate->grid, gate->next));
    gate->has_opened |= n_frames > 0;
    gate->is_waiting &= !n_frames;
    gate->is_active = !is_last;
    return rows;
}

int64_t gate_cursor(const struct gate *gate)
{
    return gate->next < GATE_NEVER ? gate_sample(gate, gate->next) : GATE_NEVER;
}

int64_t gate_frames_left(const struct gate *gate)
{
    return gate->is_active ? MAX(gate->end - gate->next, 0) : 0;
}

int64_t gate_frames_within_row(const struct gate *gate)
{
    int64_t into_row = (gate->next - gate->first) % gate->average;
    return into_row ? MIN(gate->average - into_row, gate_frames_left(gate)) - 1 : 0;
}
