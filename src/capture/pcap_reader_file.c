/* Gives libpcap a FILE that reads from a struct reader, so that pipes and slices are read like any
 * other capture file. */
#include "capture/pcap_reader.h"

#include "base/memory.h"

enum {
    FILE_BUFFER_BYTES = 256 << 10
};

bool pcap_reader_recognises(struct reader *reader)
{
    static const char *const magics[] = {
        "\xA1\xB2\xC3\xD4", "\xD4\xC3\xB2\xA1", "\xA1\xB2\x3C\x4D", "\x4D\x3C\xB2\xA1", "\n\r\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (reader_starts_with(reader, magics[i]))
            return true;
    return false;
}

/* libpcap refuses a pcapng file whose interfaces differ in snap length, as in merged captures. So
 * overwrite each interface's snap length with 0 (unlimited) before libpcap reads it. This is safe
 * because each packet states its own length. */
static void begin_block(struct pcap_reader *pcap_reader)
{
    enum {
        INTERFACE_BLOCK = 1,
        SECTION_BLOCK = 0x0A0D0D0A,
        SNAP_LENGTH_AT = 12
    };
    struct reader *reader = pcap_reader->reader;
    pcap_reader->is_pcapng = reader_peek(reader, SNAP_LENGTH_AT + 4);
    if (!pcap_reader->is_pcapng)
        return;
    uint8_t *block = reader->buffer + (reader->next - reader->buffer);
    if (load_be32(block) == SECTION_BLOCK)
        pcap_reader->is_big_endian = block[8] == 0x1A;
    uint32_t (*load)(const uint8_t *) = pcap_reader->is_big_endian ? load_be32 : load_le32;
    if (load(block) == INTERFACE_BLOCK)
        store_be32(block + SNAP_LENGTH_AT, 0);
    pcap_reader->block_left = MAX(load(block + 4), 1);
}

static ssize_t read_cookie(void *cookie, char *buffer, size_t bytes)
{
    struct pcap_reader *pcap_reader = cookie;
    if (pcap_reader->is_pcapng && !pcap_reader->block_left)
        begin_block(pcap_reader);
    ssize_t got = reader_read(pcap_reader->reader, buffer,
                              pcap_reader->is_pcapng ? MIN(bytes, pcap_reader->block_left) : bytes);
    pcap_reader->block_left -= pcap_reader->is_pcapng ? (size_t)MAX(got, 0) : 0;
    return got;
}

/* Supports only ftell; any real seek fails. */
static int seek_cookie(void *cookie, off64_t *offset, int whence)
{
    bool is_tell = whence == SEEK_CUR && *offset == 0;
    *offset = ((struct pcap_reader *)cookie)->reader->offset;
    return is_tell ? 0 : -1;
}

int pcap_reader_open_file(struct pcap_reader *pcap_reader, struct reader *reader,
                          const struct config *config, struct error *err)
{
    *pcap_reader = (struct pcap_reader){.name = reader->name,
                                        .reader = reader,
                                        .file_buffer = memory_new(FILE_BUFFER_BYTES, 1),
                                        .is_pcapng = reader_starts_with(reader, "\n\r\r\n")};
    FILE *file = fopencookie(pcap_reader, "r",
                             (cookie_io_functions_t){.read = read_cookie, .seek = seek_cookie});
    if (!file)
        return error_set(err, "cannot read %s: %m", pcap_reader->name);
    setvbuf(file, pcap_reader->file_buffer, _IOFBF, FILE_BUFFER_BYTES);

    char reason[PCAP_ERRBUF_SIZE];
    pcap_reader->pcap =
        pcap_fopen_offline_with_tstamp_precision(file, PCAP_TSTAMP_PRECISION_NANO, reason);
    if (!pcap_reader->pcap) {
        fclose(file);
        return error_set(err, "%s is not a readable capture: %s", pcap_reader->name, reason);
    }
    return pcap_reader_prepare(pcap_reader, config, err);
}
