/* page.h: the files of web/, built into the program. */
#pragma once

struct page_file {
    const char *name; /* without its folder; NULL ends the table */
    const char *text;
};

extern const struct page_file page_files[];
