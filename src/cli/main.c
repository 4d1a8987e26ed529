/* The entry point. Runs the named command, and exits with 0, 1 on failure or 2 on a usage error. */
#include "base/log.h"
#include "build_config.h"
#include "cli/arguments.h"

#include <locale.h>
#include <string.h>

static const struct command *const commands[] = {
    &command_run,      &command_check,   &command_inspect, &command_send,  &command_status,
    &command_top,      &command_metrics, &command_reload,  &command_start, &command_stop,
    &command_snapshot, &command_join,    &command_bench,   &command_keys,  &command_presets,
};

static void print_usage(FILE *out)
{
    fprintf(out, "usage: wirefft COMMAND [OPTION]...\n\n");
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    fprintf(out, "\n`wirefft COMMAND --help` lists a command's options. To begin:\n\n"
                 "  wirefft run capture.pcap -o out.npy\n"
                 "  wirefft run udp://0.0.0.0:4991 -o out.fil\n");
}

static int run_command(int argc, char **argv, struct error *err)
{
    const char *names[COUNT_OF(commands) + 1] = {0};
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        names[i] = commands[i]->name;
    int choice = config_parse_choice(argv[0], names, err);
    if (choice < 0) {
        error_prefix(err, "unknown command");
        return -1;
    }
    struct arguments arguments;
    int rc = arguments_parse(&arguments, commands[choice], argc, argv, err);
    if (rc > 0)
        arguments_print_help(commands[choice], stdout);
    else if (rc == 0)
        rc = commands[choice]->run(&arguments, err);
    arguments_free(&arguments);
    return rc;
}

int main(int argc, char **argv)
{
    /* Values and the names in archives are UTF-8, whatever the user's locale. */
    setlocale(LC_CTYPE, "C.UTF-8");
    if (argc < 2) {
        print_usage(stderr);
        return 2;
    }
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0 ||
        strcmp(argv[1], "help") == 0) {
        print_usage(stdout);
        return 0;
    }
    if (strcmp(argv[1], "--version") == 0) {
        printf("wirefft %s\n", WIREFFT_VERSION);
        return 0;
    }
    struct error err = {0};
    if (run_command(argc - 1, argv + 1, &err) >= 0)
        return 0;
    log_error("%s", err.text);
    return err.usage ? 2 : 1;
}
