/* page.h: the files of web/, built into the program. */
#pragma once

extern const char page_html[], page_css[], page_main_js[], page_plots_js[];
