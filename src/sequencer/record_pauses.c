#include "sequencer/record_pauses.h"

#include "base/log.h"

/* A host delays packets too, but not at the same place in this many records. */
static const unsigned telling_records = 8;

static void end_record(struct record_pauses *pauses)
{
    bool is_split = pauses->longest_ns / 4 > pauses->first_ns;
    pauses->repeats = is_split && pauses->sample == pauses->usual_sample ? pauses->repeats + 1 : 0;
    pauses->usual_sample = pauses->sample;
    if (pauses->repeats == telling_records)
        log_repeating(LEVEL_WARNING,
                      "the sender pauses %jd samples into each record, so each row holds parts of "
                      "two shots; set input.header.counter.first to the count of the board's first "
                      "packet, or check input.record_samples",
                      (intmax_t)pauses->sample);
}

void record_pauses_add(struct record_pauses *pauses, const struct segment *segment,
                       int64_t record_samples, int64_t position, int64_t time_ns)
{
    if (position == pauses->position)
        return;
    pauses->position = position;
    __int128 count = segment->first_count + segment_samples_in(segment, position);
    int64_t sample = (int64_t)((count % record_samples + record_samples) % record_samples),
            wait_ns =
                time_ns > pauses->time_ns && pauses->time_ns > 0 ? time_ns - pauses->time_ns : 0;
    pauses->time_ns = time_ns;
    if (sample == 0) {
        end_record(pauses);
        pauses->first_ns = wait_ns;
        pauses->longest_ns = 0;
    } else if (wait_ns > pauses->longest_ns) {
        pauses->longest_ns = wait_ns;
        pauses->sample = sample;
    }
}
