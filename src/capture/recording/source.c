/* A file or pipe of samples, read straight into the block. */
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

struct player {
    struct recording recording;
    size_t at;       /* the piece being read */
    uint64_t passed; /* of its bytes, skipped ones included */
    bool has_begun;  /* some of its samples are listed */
    int64_t offset;  /* bytes passed, of all pieces */
};

static bool player_recognises(struct source *source)
{
    return true;
}

static bool is_one_segment(const struct recording *recording)
{
    for (size_t i = 1; i < recording->n_pieces; i++)
        if (recording->pieces[i].is_break)
            return false;
    return true;
}

static int player_check(struct source *source, struct error *err)
{
    struct player *player = memory_new(1, sizeof(*player));
    source->state = player;
    source->recording = &player->recording;
    if (recording_open(&player->recording, &source->reader, source->config, err) < 0)
        return -1;
    if (source->config->input.sources.count > 1 && !is_one_segment(&player->recording))
        return error_usage(
            err,
            "%s has captures that retune or break off, so it cannot share a run with other sources",
            source->name);
    source->offer.described = player->recording.context.known;
    return 0;
}

static int player_open(struct source *source, struct error *err)
{
    return 0;
}

static void announce(const struct player *player, struct intake *intake)
{
    const struct piece *piece = &player->recording.pieces[player->at];
    struct context context = recording_context(&player->recording, player->at);
    intake->parser.bytes_seen += piece->missing_bytes;
    if (player->at == 0 || piece->is_break)
        intake_note(intake, intake->parser.source, &context, sizeof(context),
                    (int64_t)intake->parser.bytes_seen);
}

static void list_samples(struct player *player, struct intake *intake, const uint8_t *data,
                         size_t bytes)
{
    const struct piece *piece = &player->recording.pieces[player->at];
    /* With no arrival times, the offset in the file is what keeps several files in step. */
    for (size_t at = 0; at < bytes; at += MAX_DATAGRAM) {
        struct packet *packet = intake_add(intake, data + at, MIN(bytes - at, MAX_DATAGRAM),
                                           (int64_t)intake->parser.bytes_seen);
        if (packet && !player->has_begun) {
            packet->is_break = piece->is_break;
            if (piece->start.known)
                packet->stamp =
                    (struct stamp){(uint64_t)(piece->start.ns % NS_PER_S) * 1000,
                                   (uint32_t)(piece->start.ns / NS_PER_S), STAMP_PICOSECONDS, true};
        }
        player->has_begun = true;
    }
}

/* A piece's first samples are always read, since they open its segment. Returns whether it leapt.
 */
static bool leap(struct source *source, struct intake *intake, uint64_t left)
{
    struct player *player = source->state;
    uint64_t bytes =
        MIN(left, (uint64_t)marks_skippable(&source->marks, player->offset, MAX_DATAGRAM));
    if (!bytes || !player->has_begun || player->recording.archive || !source_may_seek(source))
        return false;
    reader_leap(&source->reader, (off_t)bytes);
    player->passed += bytes;
    player->offset += (int64_t)bytes;
    intake->parser.bytes_seen += bytes;
    return true;
}

static int player_pump(struct source *source, struct intake *intake, struct error *err)
{
    struct player *player = source->state;
    const struct piece *piece = &player->recording.pieces[player->at];
    bool is_skipping = player->passed < piece->skip_bytes;
    uint64_t left = is_skipping ? piece->skip_bytes - player->passed
                                : piece->bytes - (player->passed - piece->skip_bytes);
    if (!left) {
        *player = (struct player){player->recording, player->at + 1, .offset = player->offset};
        return player->at < player->recording.n_pieces;
    }
    if (leap(source, intake, left))
        return 1;
    marks_pass(&source->marks, intake, player->offset, (int64_t)intake->parser.bytes_seen);
    left = MIN(left, (uint64_t)marks_distance(&source->marks, player->offset));
    if (source->marks.count && (!player->has_begun || marks_have_ended(&source->marks)))
        left = MIN(left, 2 * (uint64_t)MAX_DATAGRAM);
    if (player->passed == piece->skip_bytes)
        announce(player, intake);

    size_t room;
    uint8_t *data = intake_room(intake, 1, &room);
    if (!data || atomic_load(&intake->stop_ns))
        return 0;
    source->reader.intake = intake;
    ssize_t got = recording_read(&player->recording, &source->reader, data,
                                 MIN(MIN(room, READ_BYTES), left), err);
    if (got == 0 && piece->bytes != TO_THE_END && !atomic_load(&intake->stop_ns))
        log_warning(
            "%s is truncated: it ends before its metadata says; the samples up to there were used",
            source->reader.name);
    if (got <= 0)
        return (int)got;
    player->passed += (uint64_t)got;
    player->offset += got;
    if (!is_skipping)
        list_samples(player, intake, data, (size_t)got);
    return 1;
}

static void player_close(struct source *source)
{
    struct player *player = source->state;
    recording_free(&player->recording);
    free(player);
}

const struct source_ops source_recording = {
    .recognises = player_recognises,
    .check = player_check,
    .open = player_open,
    .pump = player_pump,
    .close = player_close,
};
