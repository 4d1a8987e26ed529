/* Recognises files that wirefft does not read. Taking one for samples would give a plausible, wrong
 * spectrum. */
#include "capture/recording/kinds.h"

#include <ctype.h>
#include <strings.h>

enum {
    EXAMINED_BYTES = 512,
    /* An offset: the signature follows any blanks and byte order mark, in either letter case. */
    AFTER_BLANKS = -1,
    /* An offset: the signature is a keyword of a text header. */
    ANYWHERE = -2,
    MIN_TEXT_CHARACTERS = 8,
};

#define UNREAD ", which wirefft does not read"
#define AT(offset, bytes) offset, bytes, sizeof(bytes) - 1

static const struct signature {
    int offset;
    const char *bytes;
    size_t length;
    const char *what;
} signatures[] = {
    {AT(0, "\037\213\010"), "gzip data; pipe it in through zcat"},
    {AT(0, "\x28\xB5\x2F\xFD"), "zstd data; pipe it in through zstdcat"},
    {AT(0, "\3757zXZ"), "xz data; pipe it in through xzcat"},
    {AT(4, "1AY&SY"), "bzip2 data; pipe it in through bzcat"},
    {AT(0, "\x04\x22\x4D\x18"), "lz4 data; pipe it in through lz4cat"},
    {AT(0, "LZIP\1"), "lzip data; pipe it in through lzip -dc"},
    {AT(0, "PK\3\4"), "a zip archive; unpack it"},
    {AT(257, "ustar"), "a tar archive; unpack it"},
    {AT(0, "7z\xBC\xAF\x27\x1C"), "a 7-Zip archive; unpack it"},
    {AT(0, "Rar!\x1A\x07"), "a RAR archive; unpack it"},

    {AT(0, "\x93NUMPY"), "a NumPy array" UNREAD},
    {AT(0, "MATLAB "), "a MATLAB file" UNREAD},
    {AT(0, "\x89HDF\r\n\x1A\n"), "an HDF5 file" UNREAD},
    {AT(0, "TDSm"), "a LabVIEW TDMS file" UNREAD},
    {AT(0, "{TYPE:"), "a Rohde & Schwarz waveform (WV) file" UNREAD},
    {AT(0, "ZIQ_"), "a SatDump ZIQ recording" UNREAD},
    {AT(0, "ZIQ2"), "a SatDump ZIQ recording" UNREAD},
    {AT(ANYWHERE, "\7\2\0\7rx_rate"), "a GNU Radio recording with inline headers" UNREAD},
    {AT(0, "\t\7\2\0\4strt"), "a GNU Radio recording with inline headers" UNREAD},
    {AT(0, "snoop\0\0\0"), "a snoop capture; convert it with editcap"},

    {AT(4, "HEADER_START"), "a filterbank, which holds spectra and not samples"},
    {AT(0, "SIMPLE  ="), "a FITS file" UNREAD},
    {AT(0, "\xED\xDE\xAD\xAB"), "a Mark 5B recording" UNREAD},

    {AT(0, "fLaC"), "FLAC audio; convert it to WAV"},
    {AT(0, "OggS"), "Ogg audio; convert it to WAV"},
    {AT(0, "ID3\3\0"), "tagged audio, such as MP3; convert it to WAV"},
    {AT(0, "ID3\4\0"), "tagged audio, such as MP3; convert it to WAV"},
    {AT(4, "ftyp"), "MP4 audio or video" UNREAD},
    {AT(8, "AIFF"), "AIFF audio; convert it to WAV"},
    {AT(8, "AIFC"), "AIFF audio; convert it to WAV"},
    {AT(0, ".snd"), "AU audio; convert it to WAV"},
    {AT(0, "caff"), "CAF audio; convert it to WAV"},
    {AT(0, "riff\x2E\x91"), "a Wave64 file; convert it to RF64"},
    {AT(0, "RIFX"), "a big-endian WAV file; convert it to a little-endian one"},
    {AT(0, "BW64"), "a BW64 file; convert it to RF64"},
    {AT(0, "%PDF-"), "a PDF document"},
    {AT(0, "\x89PNG"), "a PNG picture"},
    {AT(6, "JFIF\0"), "a JPEG picture"},

    {AT(AFTER_BLANKS, "<!DOCTYPE html"), "an HTML page, perhaps from a failed download"},
    {AT(AFTER_BLANKS, "<html"), "an HTML page, perhaps from a failed download"},
    {AT(AFTER_BLANKS, "<?xml"), "XML, or samples after an XML header" UNREAD},
    {AT(0, "version https://git-lfs"), "a Git LFS pointer; fetch the file with git lfs pull"},
};

static const char *const misleading_endings[][2] = {
    {".pcap", "not a pcap or pcapng capture, despite its name"},
    {".pcapng", "not a pcap or pcapng capture, despite its name"},
    {".wav", "not a WAV file, despite its name"},
    {".fil", "a filterbank, which holds spectra and not samples"},
    {".m5b", "a Mark 5B recording" UNREAD},
};

static size_t count_blanks(const uint8_t *data, size_t bytes)
{
    size_t at = bytes >= 3 && memcmp(data, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
    while (at < bytes && isspace(data[at]))
        at++;
    return at;
}

static bool has_signature(const uint8_t *data, size_t bytes, const struct signature *signature)
{
    if (signature->offset == ANYWHERE)
        return memmem(data, bytes, signature->bytes, signature->length);
    size_t at = signature->offset < 0 ? count_blanks(data, bytes) : (size_t)signature->offset;
    if (at + signature->length > bytes)
        return false;
    return signature->offset < 0
               ? strncasecmp((const char *)data + at, signature->bytes, signature->length) == 0
               : memcmp(data + at, signature->bytes, signature->length) == 0;
}

/* Steady samples may be printable too, but have no line breaks and few different values. */
static bool is_text(const uint8_t *data, size_t bytes)
{
    bool seen[UINT8_MAX + 1] = {0};
    unsigned different = 0;
    for (size_t at = count_blanks(data, bytes); at < bytes; at++) {
        if (!isprint(data[at]) && !isspace(data[at]))
            return false;
        different += !seen[data[at]];
        seen[data[at]] = true;
    }
    return seen['\n'] && different >= MIN_TEXT_CHARACTERS;
}

const char *foreign_describe(struct reader *reader)
{
    reader_peek(reader, EXAMINED_BYTES);
    size_t bytes = MIN(reader->ahead, EXAMINED_BYTES);
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (has_signature(reader->next, bytes, &signatures[i]))
            return signatures[i].what;
    for (size_t i = 0; i < COUNT_OF(misleading_endings); i++)
        if (text_ends_with(reader->name, misleading_endings[i][0]))
            return misleading_endings[i][1];
    return is_text(reader->next, bytes) ? "text, and wirefft reads only binary samples" : NULL;
}
