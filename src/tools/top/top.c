#include "tools/top/top.h"

#include "base/bounds.h"
#include "base/clock.h"
#include "base/json.h"
#include "service/client.h"
#include "service/interrupts.h"
#include "tools/top/screen.h"

#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

enum {
    PERIOD_MS = 500
};

struct top {
    const char *socket_path;
    struct screen screen;
    size_t signal_index; /* the signal to plot, modulo the number of signals */
};

static json_t *get_json(const struct top *top, const char *route, struct error *err)
{
    char *body;
    if (client_request(top->socket_path, "GET", route, "", &body, err) < 0)
        return NULL;
    json_t *answer = json_loads(body, 0, NULL);
    free(body);
    return answer;
}

static void refresh(struct top *top)
{
    struct screen *screen = &top->screen;
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    screen->width = size.ws_col ? MAX(size.ws_col, 40) : 80;
    screen->height = size.ws_row ? size.ws_row : 30;

    json_decref(screen->previous_status);
    screen->previous_status = screen->status;
    screen->status = get_json(top, "/status", &screen->error);
    json_t *signals = json_object_get(screen->status, "signals");
    char route[96];
    snprintf(
        route, sizeof(route), "/spectrum?columns=%u&signal=%.0f", screen_columns(screen),
        json_number_at(
            json_array_get(signals, top->signal_index % MAX(json_array_size(signals), 1)), "id"));
    json_decref(screen->spectrum);
    screen->spectrum = get_json(top, route, &screen->error);
}

static void run_interactive(struct top *top)
{
    struct termios saved;
    bool has_keyboard = tcgetattr(STDIN_FILENO, &saved) == 0;
    if (has_keyboard) {
        struct termios raw = saved;
        raw.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
        raw.c_cc[VSUSP] = _POSIX_VDISABLE;
        tcsetattr(STDIN_FILENO, TCSANOW, &raw);
    }
    fputs("\033[?1049h\033[?25l", stdout);
    for (char key = 0; key != 'q' && !interrupts_stop_requested();) {
        refresh(top);
        fputs("\033[H", stdout);
        screen_draw(&top->screen, stdout);
        fputs("\033[J", stdout);
        fflush(stdout);
        struct pollfd keys = {has_keyboard ? STDIN_FILENO : -1, POLLIN};
        key = 0;
        if (poll(&keys, 1, PERIOD_MS) > 0 && read(STDIN_FILENO, &key, 1) <= 0)
            break;
        top->signal_index += key == 's';
    }
    fputs("\033[?25h\033[?1049l", stdout);
    if (has_keyboard)
        tcsetattr(STDIN_FILENO, TCSANOW, &saved);
}

int top_run(const char *socket_path, bool once, struct error *err)
{
    setlocale(LC_CTYPE, "");
    struct top top = {socket_path,
                      {.is_terminal = !once && isatty(STDOUT_FILENO),
                       .is_unicode = strcmp(nl_langinfo(CODESET), "UTF-8") == 0}};
    struct screen *screen = &top.screen;
    interrupts_install(false);
    if (screen->is_terminal) {
        interrupts_set_wakeup(NULL);
        setvbuf(stdout, NULL, _IOFBF, 64 * KIB);
        run_interactive(&top);
    } else {
        refresh(&top);
        clock_sleep_until(clock_monotonic_ns() + PERIOD_MS * NS_PER_MS);
        refresh(&top);
        screen_draw(screen, stdout);
    }
    *err = screen->error;
    int rc = screen->status || screen->is_terminal ? 0 : -1;
    json_decref(screen->previous_status);
    json_decref(screen->status);
    json_decref(screen->spectrum);
    return rc;
}
