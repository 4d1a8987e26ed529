/* The source for a recording: a file or pipe of samples, read straight into the block. */
#include "capture/source.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/memory.h"
#include "capture/recording/recording.h"

#include <stdlib.h>

enum {
    /* Large enough to make the system call cheap, small enough to notice a stop. */
    READ_BYTES = 1 << 20,
};

struct file_source {
    struct recording recording;
    size_t piece_index;    /* index of the piece being read */
    uint64_t piece_offset; /* bytes consumed of that piece, including skipped ones */
    bool has_begun;        /* some of that piece's samples have been listed */
    int64_t offset;        /* bytes consumed of all pieces */
};

static bool file_source_recognises(struct source *source)
{
    return true;
}

static bool is_one_segment(const struct recording *recording)
{
    for (size_t i = 1; i < recording->n_pieces; i++)
        if (recording->pieces[i].is_discontinuity)
            return false;
    return true;
}

static int file_source_check(struct source *source, struct error *err)
{
    struct file_source *file_source = memory_new(1, sizeof(*file_source));
    source->state = file_source;
    source->recording = &file_source->recording;
    if (recording_open(&file_source->recording, &source->reader, source->config, err) < 0)
        return -1;
    if (source->config->input.sources.count > 1 && !is_one_segment(&file_source->recording))
        return error_usage(
            err,
            "%s has captures that retune or break off, so it cannot share a run with other sources",
            source->name);
    source->caps.described = file_source->recording.context.known;
    return 0;
}

static int file_source_open(struct source *source, struct error *err)
{
    return 0;
}

static void list_piece_context(const struct file_source *file_source,
                               struct block_writer *block_writer)
{
    const struct piece *piece = &file_source->recording.pieces[file_source->piece_index];
    struct context context = recording_context(&file_source->recording, file_source->piece_index);
    block_writer->parser.bytes_seen += piece->missing_bytes;
    if (file_source->piece_index == 0 || piece->is_discontinuity)
        block_writer_add_metadata(block_writer, PACKET_DESCRIPTION, block_writer->parser.source,
                                  &context, sizeof(context),
                                  (int64_t)block_writer->parser.bytes_seen);
}

static void list_samples(struct file_source *file_source, struct block_writer *block_writer,
                         const uint8_t *data, size_t bytes)
{
    const struct piece *piece = &file_source->recording.pieces[file_source->piece_index];
    /* The byte offset serves as the arrival time, so that several files are merged in step. */
    for (size_t at = 0; at < bytes; at += MAX_DATAGRAM) {
        struct packet *packet =
            block_writer_add(block_writer, data + at, MIN(bytes - at, MAX_DATAGRAM),
                             (int64_t)block_writer->parser.bytes_seen);
        if (packet && !file_source->has_begun) {
            packet->is_discontinuity = piece->is_discontinuity;
            if (piece->start.known)
                packet->timestamp = (struct timestamp){
                    (uint64_t)(piece->start.ns % NS_PER_S) * 1000,
                    (uint32_t)(piece->start.ns / NS_PER_S), TIMESTAMP_PICOSECONDS, true};
        }
        file_source->has_begun = true;
    }
}

/* Skips towards the slice's start, and returns whether it skipped anything. A piece's first samples
 * are always read, because they start its segment. */
static bool seek_to_slice(struct source *source, struct block_writer *block_writer, uint64_t left)
{
    struct file_source *file_source = source->state;
    uint64_t bytes =
        MIN(left, (uint64_t)markers_skippable(&source->markers, file_source->offset, MAX_DATAGRAM));
    if (!bytes || !file_source->has_begun || file_source->recording.archive ||
        !source_may_seek(source))
        return false;
    reader_seek(&source->reader, (off_t)bytes);
    file_source->piece_offset += bytes;
    file_source->offset += (int64_t)bytes;
    block_writer->parser.bytes_seen += bytes;
    return true;
}

static int file_source_receive(struct source *source, struct block_writer *block_writer,
                               struct error *err)
{
    struct file_source *file_source = source->state;
    const struct piece *piece = &file_source->recording.pieces[file_source->piece_index];
    bool is_skipping = file_source->piece_offset < piece->skip_bytes;
    uint64_t left = is_skipping ? piece->skip_bytes - file_source->piece_offset
                                : piece->bytes - (file_source->piece_offset - piece->skip_bytes);
    if (!left) {
        *file_source = (struct file_source){file_source->recording, file_source->piece_index + 1,
                                            .offset = file_source->offset};
        return file_source->piece_index < file_source->recording.n_pieces;
    }
    if (seek_to_slice(source, block_writer, left))
        return 1;
    markers_pass(&source->markers, block_writer, file_source->offset,
                 (int64_t)block_writer->parser.bytes_seen);
    left = MIN(left, (uint64_t)markers_distance(&source->markers, file_source->offset));
    if (source->markers.count && (!file_source->has_begun || markers_have_ended(&source->markers)))
        left = MIN(left, 2 * (uint64_t)MAX_DATAGRAM);
    if (file_source->piece_offset == piece->skip_bytes)
        list_piece_context(file_source, block_writer);

    size_t free_bytes;
    uint8_t *data = block_writer_reserve(block_writer, 1, &free_bytes);
    if (!data || atomic_load(&block_writer->stop_ns))
        return 0;
    source->reader.block_writer = block_writer;
    ssize_t got = recording_read(&file_source->recording, &source->reader, data,
                                 MIN(MIN(free_bytes, READ_BYTES), left), err);
    if (got == 0 && piece->bytes != TO_THE_END && !atomic_load(&block_writer->stop_ns))
        log_warning(
            "%s is truncated: it ends before its metadata says; the samples up to there were used",
            source->reader.name);
    if (got <= 0)
        return (int)got;
    file_source->piece_offset += (uint64_t)got;
    file_source->offset += got;
    if (!is_skipping)
        list_samples(file_source, block_writer, data, (size_t)got);
    return 1;
}

static void file_source_close(struct source *source)
{
    struct file_source *file_source = source->state;
    recording_free(&file_source->recording);
    free(file_source);
}

const struct source_ops source_recording = {
    .recognises = file_source_recognises,
    .check = file_source_check,
    .open = file_source_open,
    .receive = file_source_receive,
    .close = file_source_close,
};
