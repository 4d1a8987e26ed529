/* The source for a recording: a file or pipe of samples, read straight into the block. */
#include "capture/source.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "capture/recording/gapped.h"
#include "capture/recording/sequence.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

struct file_source {
    struct recording recording;
    struct gapped gapped;
    struct sequence sequence;
    size_t file_index;  /* in input.source, if they are a sequence */
    struct piece piece; /* the one being read */
    size_t piece_index;
    uint64_t piece_offset; /* bytes consumed of that piece, including skipped ones */
    bool has_begun;        /* some of that piece's samples have been listed */
    bool is_described;     /* the context of its segment has been listed */
    int64_t offset;        /* bytes consumed of all pieces */
};

static bool is_one_segment(const struct recording *recording)
{
    for (size_t i = 1; i < recording->n_pieces; i++)
        if (recording->pieces[i].is_discontinuity)
            return false;
    return true;
}

static void link_piece(struct source *source)
{
    struct file_source *file_source = source->state;
    if (file_source->recording.is_sequence &&
        (file_source->piece.bytes || !file_source->sequence.has_begun))
        sequence_link(&file_source->sequence, &file_source->recording, &source->config->input,
                      (uint64_t)source->reader.size, &file_source->piece);
}

/* Opens a later file of a sequence. Free both afterwards, even on failure. */
static int open_later_file(const struct source *source, size_t index, struct reader *reader,
                           struct recording *recording, struct error *err)
{
    const char *kind = source->recording->kind;
    *recording = (struct recording){0};
    if (reader_open(reader, source->config->input.sources.items[index], err) < 0 ||
        recording_open(recording, reader, source->config, err) < 0)
        return -1;
    return strcmp(recording->kind, kind) == 0
               ? 0
               : error_usage(err, "%s is no %s recording, so it cannot follow %s", reader->name,
                             kind, source->name);
}

/* A name that is wrong should not show only after hours. A damaged file is left out when its turn
 * comes. */
static int measure_sequence(struct source *source, struct error *err)
{
    const struct text_list *names = &source->config->input.sources;
    for (size_t i = 1; i < names->count; i++) {
        struct stat info;
        if (stat(names->items[i], &info) < 0)
            return error_usage(err, "cannot open %s: %m", names->items[i]);
        source->total_bytes += info.st_size;
    }
    return 0;
}

static int file_source_check(struct source *source, struct error *err)
{
    struct file_source *file_source = memory_new(1, sizeof(*file_source));
    source->state = file_source;
    source->recording = &file_source->recording;
    if (recording_open(&file_source->recording, &source->reader, source->config, err) < 0)
        return -1;
    const struct input_config *input = &source->config->input;
    uint32_t n_channels = file_source->recording.context.channelised.count;
    if (n_channels && input->channels.count &&
        (input->channels.count != n_channels || input->channel_starts > 1))
        return config_refuse(source->config, &input->channel_keys.count, err,
                             "%s has %u channels, all together; take fewer with an output's band",
                             source->name, n_channels);
    source->n_substreams = file_source->recording.n_substreams;
    source->is_one_segment = is_one_segment(&file_source->recording);
    source->reads_all = file_source->recording.is_sequence &&
                        source->name == source->config->input.sources.items[0];
    if (source->reads_all && measure_sequence(source, err) < 0)
        return -1;
    if (file_source->recording.is_sequence && !source->reads_all)
        return error_usage(err, "%s is a %s recording, which cannot share a run with another kind",
                           source->name, file_source->recording.kind);
    if (source->config->input.sources.count > 1 && !source->is_one_segment)
        return error_usage(
            err,
            "%s has captures that retune or break off, so it cannot share a run with other sources",
            source->name);
    file_source->piece = *file_source->recording.pieces;
    link_piece(source);
    *file_source->recording.pieces = file_source->piece;
    source->caps.described = file_source->recording.context.known;
    return 0;
}

/* Lists what comes before a piece's first samples. */
static void begin_piece(struct file_source *file_source, struct block_writer *block_writer)
{
    const struct recording *recording = &file_source->recording;
    block_writer->parser.bytes_seen += file_source->piece.missing_bytes / recording->n_substreams;
    for (unsigned i = 0; i < recording->n_substreams && !file_source->is_described; i++) {
        struct context context = recording_context(recording, &file_source->piece);
        if (recording->n_substreams > 1) {
            context.interleave = 1;
            context.channels = context.channels ? &context.channels[i] : NULL;
        }
        block_writer_add_metadata(block_writer, PACKET_DESCRIPTION, block_writer->parser.source + i,
                                  &context, sizeof(context),
                                  (int64_t)block_writer->parser.bytes_seen);
    }
    file_source->is_described = true;
}

static void enter_piece(struct source *source)
{
    struct file_source *file_source = source->state;
    link_piece(source);
    file_source->piece_offset = 0;
    file_source->has_begun = false;
    file_source->is_described &= !file_source->piece.is_discontinuity;
}

static bool next_piece(struct source *source)
{
    struct file_source *file_source = source->state;
    struct recording *recording = &file_source->recording;
    if (++file_source->piece_index < recording->n_pieces)
        file_source->piece = recording->pieces[file_source->piece_index];
    else if (!recording->find_next_piece ||
             !recording->find_next_piece(recording, &source->reader, source->config,
                                         &file_source->piece))
        return false;
    enter_piece(source);
    return true;
}

/* Ends a file, and goes on to the next of a sequence. Returns as `receive` does. */
static int end_file(struct source *source, struct error *err)
{
    struct file_source *file_source = source->state;
    if (recording_verify(&file_source->recording, &source->reader, err) < 0)
        return -1;
    while (source->reads_all && ++file_source->file_index < source->config->input.sources.count) {
        struct reader reader;
        struct recording recording;
        bool is_open =
            open_later_file(source, file_source->file_index, &reader, &recording, err) == 0;
        if (!is_open)
            log_warning("%s; that file is left out", err->text);
        reader_close(is_open ? &source->reader : &reader);
        recording_free(is_open ? &file_source->recording : &recording);
        if (!is_open)
            continue;
        source->reader = reader;
        file_source->recording = recording;
        file_source->piece = *recording.pieces;
        file_source->piece_index = 0;
        enter_piece(source);
        return source_start_readers(source, err) < 0 ? -1 : 1;
    }
    return 0;
}

/* Returns what the next packet carries beside its samples. */
static struct packet describe_packet(const struct file_source *file_source)
{
    const struct piece *piece = &file_source->piece;
    struct packet packet = {.is_discontinuity = piece->is_discontinuity && !file_source->has_begun};
    if (piece->start.known && !file_source->has_begun)
        packet.timestamp =
            (struct timestamp){(uint64_t)(piece->start.ns % NS_PER_S) * 1000,
                               (uint32_t)(piece->start.ns / NS_PER_S), TIMESTAMP_PICOSECONDS, true};
    return packet;
}

static void list_samples(struct block_writer *block_writer, const uint8_t *data, size_t bytes,
                         const struct packet *first)
{
    /* The byte offset serves as the arrival time, so that several files are merged in step. */
    for (size_t at = 0; at < bytes; at += MAX_DATAGRAM) {
        struct packet *packet =
            block_writer_add(block_writer, data + at, MIN(bytes - at, MAX_DATAGRAM),
                             (int64_t)block_writer->parser.bytes_seen);
        if (packet && at == 0) {
            packet->is_discontinuity |= first->is_discontinuity;
            packet->timestamp = first->timestamp;
        }
    }
}

/* Skips towards the slice's start, and returns whether it skipped anything. A piece's first samples
 * are always read, because they start its segment. */
static bool seek_to_slice(struct source *source, struct block_writer *block_writer, uint64_t left)
{
    struct file_source *file_source = source->state;
    uint64_t bytes =
        MIN(left, (uint64_t)markers_skippable(
                      &source->markers, file_source->offset,
                      MAX_DATAGRAM + 2 * (int64_t)recording_block_bytes(&file_source->recording) *
                                         (file_source->recording.context.channelised.count > 0)));
    if (!bytes || !file_source->has_begun || file_source->recording.archive ||
        file_source->recording.gaps || !source_may_seek(source))
        return false;
    recording_seek(&file_source->recording, &source->reader, bytes);
    file_source->piece_offset += bytes;
    file_source->offset += (int64_t)bytes;
    block_writer->parser.bytes_seen += bytes;
    file_source->sequence.next_offset += bytes;
    return true;
}

/* Reads up to `bytes` of the piece, and lists them unless they are to be skipped. */
static ssize_t read_piece(struct source *source, struct block_writer *block_writer, uint64_t bytes,
                          struct error *err)
{
    struct file_source *file_source = source->state;
    struct recording *recording = &file_source->recording;
    bool is_skipping = file_source->piece_offset < file_source->piece.skip_bytes;
    struct packet first = describe_packet(file_source);
    if (file_source->piece_offset == file_source->piece.skip_bytes)
        begin_piece(file_source, block_writer);
    file_source->has_begun |= !is_skipping;
    if (recording->gaps && !is_skipping)
        return gapped_list(&file_source->gapped, recording, &source->reader, block_writer, bytes,
                           &first, err);

    size_t free_bytes;
    uint8_t *data = block_writer_reserve(block_writer, 1, &free_bytes);
    if (!data)
        return 0;
    size_t padding = reader_padding(&source->reader, data, MIN(free_bytes, bytes));
    data += padding;
    ssize_t got =
        recording_read(recording, &source->reader, data, MIN(free_bytes - padding, bytes), err);
    if (got > 0 && !is_skipping) {
        list_samples(block_writer, data, (size_t)got, &first);
        file_source->sequence.next_offset += (uint64_t)got;
    }
    return got;
}

static int file_source_receive(struct source *source, struct block_writer *block_writer,
                               struct error *err)
{
    struct file_source *file_source = source->state;
    const struct piece *piece = &file_source->piece;
    source->reader.block_writer = block_writer;
    if (atomic_load(&block_writer->stop_ns))
        return 0;
    uint64_t left = file_source->piece_offset < piece->skip_bytes
                        ? piece->skip_bytes - file_source->piece_offset
                        : piece->bytes - (file_source->piece_offset - piece->skip_bytes);
    if (!left)
        return next_piece(source) ? 1 : end_file(source, err);
    if (seek_to_slice(source, block_writer, left))
        return 1;
    markers_pass(&source->markers, block_writer, file_source->offset,
                 (int64_t)block_writer->parser.bytes_seen);
    left = MIN(left, (uint64_t)markers_distance(&source->markers, file_source->offset));
    if (source->markers.count && (!file_source->has_begun || markers_have_ended(&source->markers)))
        left = MIN(left, 2 * (uint64_t)MAX_DATAGRAM);

    ssize_t got = read_piece(source, block_writer, left, err);
    if (got < 0 || atomic_load(&block_writer->stop_ns))
        return got < 0 ? -1 : 0;
    bool ends_in_block = file_source->recording.is_sequence &&
                         file_source->file_index + 1 >= source->config->input.sources.count &&
                         (file_source->sequence.next_offset - file_source->sequence.first_offset) %
                             recording_block_bytes(&file_source->recording);
    if (got == 0 && (piece->bytes == TO_THE_END ? ends_in_block : !piece->may_end_early))
        log_warning(
            "%s is truncated: it ends before its metadata says; the samples up to there were used",
            source->reader.name);
    file_source->piece_offset += (uint64_t)got;
    file_source->offset += got;
    return got ? 1 : end_file(source, err);
}

static void file_source_close(struct source *source)
{
    struct file_source *file_source = source->state;
    recording_free(&file_source->recording);
    gapped_free(&file_source->gapped);
    free(file_source);
}

const struct source_ops source_recording = {
    .check = file_source_check,
    .open = source_start_readers,
    .receive = file_source_receive,
    .close = file_source_close,
};
