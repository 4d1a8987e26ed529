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
        "\xA1\xB2\xC3\xD4", "\xD4\xC3\xB2\xA1", "\xA1\xB2\x3C\x4D", "\x4D\x3C\xB2\xA1",
        "\xA1\xB2\xCD\x34", "\x34\xCD\xB2\xA1", "\n\r\r\n",
    };
    for (size_t i = 0; i < COUNT_OF(magics); i++)
        if (reader_starts_with(reader, magics[i]))
            return true;
    return false;
}

static void add_interface(struct pcapng *pcapng, int link_type, uint32_t snap_bytes)
{
    enum {
        LINKTYPE_RAW = 101
    };
    size_t count = pcapng->n_interfaces++;
    pcapng->link_types = memory_grow(pcapng->link_types, count, sizeof(int));
    pcapng->link_types[count] = link_type == LINKTYPE_RAW ? DLT_RAW : link_type;
    pcapng->first_snap_bytes = count ? pcapng->first_snap_bytes : snap_bytes;
}

/* libpcap refuses a pcapng file whose interfaces differ in link type or snap length, as in merged
 * captures. So it is told that each is Ethernet with no limit, and the true link type is noted
 * here. It is given one block at a time, so the last packet block is that of the packet that it
 * returns. */
static void begin_block(struct pcap_reader *pcap_reader)
{
    enum {
        INTERFACE_BLOCK = 1,
        OLD_PACKET_BLOCK = 2,
        SIMPLE_PACKET_BLOCK = 3,
        PACKET_BLOCK = 6,
        SECTION_BLOCK = 0x0A0D0D0A,
    };
    struct pcapng *pcapng = &pcap_reader->pcapng;
    struct reader *reader = pcap_reader->reader;
    pcapng->is_active = reader_peek(reader, 16);
    if (!pcapng->is_active)
        return;
    uint8_t *block = reader->buffer + (reader->next - reader->buffer), *body = block + 8;
    if (load_be32(block) == SECTION_BLOCK) {
        pcapng->is_big_endian = *body == 0x1A;
        pcapng->n_interfaces = 0;
    }
    uint32_t (*load)(const uint8_t *) = pcapng->is_big_endian ? load_be32 : load_le32;
    uint8_t *(*store)(uint8_t *, uint32_t) = pcapng->is_big_endian ? store_be32 : store_le32;
    unsigned shift = pcapng->is_big_endian ? 16 : 0;
    uint32_t type = load(block), word = load(body), half_word = word >> shift & 0xFFFF;
    pcapng->block_left = MAX(load(block + 4), 1);
    if (type == INTERFACE_BLOCK) {
        add_interface(pcapng, (int)half_word, load(body + 4));
        store(store(body, (uint32_t)DLT_EN10MB << shift), 0);
    }
    /* A simple packet block leaves its captured length to the snap length. */
    pcapng->is_cut =
        type == SIMPLE_PACKET_BLOCK && pcapng->first_snap_bytes && word > pcapng->first_snap_bytes;
    if (pcapng->is_cut)
        store(body, pcapng->first_snap_bytes);
    size_t interface = type == PACKET_BLOCK ? word : type == OLD_PACKET_BLOCK ? half_word : 0;
    if (interface < pcapng->n_interfaces)
        pcap_reader->link_type = pcapng->link_types[interface];
}

static ssize_t read_cookie(void *cookie, char *buffer, size_t bytes)
{
    struct pcap_reader *pcap_reader = cookie;
    struct pcapng *pcapng = &pcap_reader->pcapng;
    if (pcapng->is_active && !pcapng->block_left)
        begin_block(pcap_reader);
    ssize_t got = reader_read(pcap_reader->reader, buffer,
                              pcapng->is_active ? MIN(bytes, pcapng->block_left) : bytes);
    pcapng->block_left -= pcapng->is_active ? (size_t)MAX(got, 0) : 0;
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
                                        .pcapng.is_active = reader_starts_with(reader, "\n\r\r\n")};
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
    return pcap_reader_prepare(pcap_reader, config, NULL, err);
}
