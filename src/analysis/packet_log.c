#include "analysis/packet_log.h"

#include "base/memory.h"
#include "engine/sample.h"
#include "protocol/field.h"

#include <stdlib.h>

/* The words of an entry. TIME is there only if records have times. */
enum {
    BEGIN,
    END,
    TIME
};

void packet_log_open(struct packet_log *log, const struct input_config *input)
{
    log->input = input;
}

void packet_log_begin(struct packet_log *log, const struct segment *segment)
{
    log->segment = segment;
    log->n_values = log->input ? log->input->header.n_fields + segment->has_record_times : 0;
    if (log->n_values)
        packet_log_close(log);
}

void packet_log_close(struct packet_log *log)
{
    for (unsigned i = 0; i < MAX_SUBSTREAMS; i++)
        free(log->substreams[i].words);
    memset(log->substreams, 0, sizeof(log->substreams));
}

static size_t entry_bytes(const struct packet_log *log)
{
    return (2 + log->n_values) * sizeof(int64_t);
}

static int64_t *entry_at(const struct packet_log *log, const struct log_entries *entries,
                         size_t index)
{
    return entries->words + index * (2 + log->n_values);
}

/* Returns the index of the first entry that ends after `bit`. */
static size_t find_entry(const struct packet_log *log, const struct log_entries *entries,
                         int64_t bit)
{
    size_t low = entries->first, high = entries->end;
    if (low == high || entry_at(log, entries, high - 1)[END] <= bit)
        return high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (entry_at(log, entries, middle)[END] <= bit)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void make_room(const struct packet_log *log, struct log_entries *entries)
{
    size_t count = entries->end - entries->first;
    if (count)
        memmove(entries->words, entry_at(log, entries, entries->first), count * entry_bytes(log));
    entries->first = 0;
    entries->end = count;
    entries->capacity = MAX(entries->capacity, 2 * count + 64);
    entries->words = memory_resize(entries->words, entries->capacity, entry_bytes(log));
}

static int64_t into_record(const struct packet_log *log, int64_t sample)
{
    int64_t record = log->input->record_samples;
    return ((int64_t)((log->segment->first_count + sample) % record) + record) % record;
}

void packet_log_add(struct packet_log *log, unsigned substream, struct range bits,
                    const uint8_t *header, int64_t time_ns)
{
    const struct header_config *config = &log->input->header;
    int64_t entry[3 + MAX_HEADER_FIELDS];
    entry[BEGIN] = bits.begin;
    entry[END] = bits.end;
    entry[TIME] = time_ns;
    for (unsigned i = 0; i < config->n_fields; i++)
        entry[TIME + log->segment->has_record_times + i] =
            (int64_t)field_read(&config->fields[i].field, header);

    struct log_entries *entries = &log->substreams[substream];
    if (entries->end == entries->capacity)
        make_room(log, entries);
    size_t index = find_entry(log, entries, bits.begin);
    int64_t *last = index > entries->first ? entry_at(log, entries, index - 1) : NULL;
    bool is_adjacent = last && last[END] == bits.begin;
    if (is_adjacent && memcmp(last + TIME, entry + TIME, log->n_values * sizeof(*entry)) == 0) {
        last[END] = bits.end;
        return;
    }
    if (is_adjacent && config->time.bytes && !log->time_runs_on && last[TIME] != time_ns) {
        int64_t stride = segment_stride_bits(log->segment);
        log->time_runs_on =
            into_record(log, bits.begin / stride) >= (bits.end - bits.begin) / stride;
    }
    int64_t *place = entry_at(log, entries, index);
    memmove(entry_at(log, entries, index + 1), place, (entries->end++ - index) * entry_bytes(log));
    memcpy(place, entry, entry_bytes(log));
}

/* The last entry before the record stays, since it dates records that are wholly lost. */
void packet_log_release(struct packet_log *log, int64_t sample)
{
    int64_t bit = segment_bit_of(log->segment, MAX(sample - log->input->record_samples, 0));
    for (unsigned i = 0; i < log->segment->n_substreams; i++) {
        struct log_entries *entries = &log->substreams[i];
        entries->first = MAX(find_entry(log, entries, bit), entries->first + 1) - 1;
    }
}

const int64_t *packet_log_fields(const struct packet_log *log, const struct signal_info *signal,
                                 int64_t sample)
{
    struct sample_layout layout = segment_layout(log->segment);
    uint64_t index = sample_index(&layout, (uint64_t)sample,
                                  log->segment->channels.count ? 0 : signal->interleave_index);
    int64_t bit = (int64_t)sample_component(&layout, index, layout.swap_iq) * layout.format.bits;
    const struct log_entries *entries = &log->substreams[signal->substream];
    size_t at = find_entry(log, entries, bit);
    if (at == entries->end || entry_at(log, entries, at)[BEGIN] > bit)
        return NULL;
    return entry_at(log, entries, at) + TIME + log->segment->has_record_times;
}

/* A record has the time of its first packet that came, in whichever substream. One that is wholly
 * lost follows the last packet before it with no pause, since nothing tells of its trigger. */
int64_t packet_log_time_ns(const struct packet_log *log, int64_t sample)
{
    const struct segment *segment = log->segment;
    if (!segment->has_record_times)
        return segment_time_ns(segment, sample);
    int64_t stride = segment_stride_bits(segment), record = sample - into_record(log, sample);
    struct range bits = {record * stride, (record + log->input->record_samples) * stride};
    const int64_t *first = NULL, *before = NULL;
    for (unsigned i = 0; i < segment->n_substreams; i++) {
        const struct log_entries *entries = &log->substreams[i];
        size_t at = find_entry(log, entries, bits.begin);
        /* A packet that begins in the record before says nothing about this one's trigger. */
        at += at + 1 < entries->end && entry_at(log, entries, at)[BEGIN] < bits.begin &&
              entry_at(log, entries, at + 1)[BEGIN] < bits.end && log->input->header.time.bytes;
        const int64_t *own = at < entries->end ? entry_at(log, entries, at) : NULL,
                      *last = at > entries->first ? entry_at(log, entries, at - 1) : NULL;
        if (own && own[BEGIN] < bits.end && (!first || own[BEGIN] < first[BEGIN]))
            first = own;
        if (last && (!before || last[BEGIN] > before[BEGIN]))
            before = last;
    }
    const int64_t *entry = first ? first : before;
    if (!entry)
        return segment_time_ns(segment, sample);
    int64_t dated = entry[BEGIN] / stride;
    if (first && dated > record && !log->time_runs_on)
        dated = record;
    return entry[TIME] + llroundl((sample - dated) * 1e9L / segment->rate_hz);
}
