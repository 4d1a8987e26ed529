/* The command line of `wirefft run`, which turns the sources into spectra. */
#include "cli/arguments.h"
#include "service/service.h"

static int run(struct arguments *arguments, struct error *err)
{
    arguments->request.sources = arguments->operands;
    return service_run(&arguments->request, err);
}

static const struct flag flags[] = {
    CONFIG_FLAGS,
    SPECTRUM_FLAGS,
    SAMPLE_FLAGS,
    {"duration", 0, "TIME", "stop after this wall time, or on a file this sample time"},
    {"slice", 0, "K/N", "do the K-th of N shares of a file's rows, for `wirefft join`"},
    {0},
};

const struct command command_run = {
    "run", "[SOURCE...] [-c FILE] [-o PATH]... [-s KEY=VALUE]...",
    "Make spectra from udp://[SENDER@]ADDRESS:PORT, pcap://INTERFACE, a file or -", flags, run};
