#include "service/host.h"

#include "base/address.h"
#include "base/quantity.h"

#include <errno.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum {
    JUMBO_MTU = 9000
};

/* Above this, a host with 1500-byte frames spends most of a core on each socket. */
static const double jumbo_bits_per_s = 2e9;
/* An output with no size to keep within should have room for this long. */
static const double least_room_s = 3600;

struct command_text {
    char text[PATH_MAX + 128];
};

void host_report(struct findings *findings, enum verdict verdict, const char *command,
                 const char *format, ...)
{
    static const char *const words[] = {"ok", "advice", "FAILS"};
    char line[PATH_MAX + 1024];
    va_list args;
    va_start(args, format);
    vsnprintf(line, sizeof(line), format, args);
    va_end(args);
    text_defuse(line);
    fprintf(findings->out, "%-8s%s\n", words[verdict], line);
    if (command && verdict != VERDICT_OK) {
        snprintf(line, sizeof(line), "%s", command);
        text_defuse(line);
        fprintf(findings->out, "          %s\n", line);
    }
    findings->n_failures += verdict == VERDICT_FAILURE;
}

/* A command with one argument, quoted for a shell. */
static struct command_text shell(const char *before, const char *argument, const char *after)
{
    struct command_text command = {""};
    text_append(command.text, sizeof(command.text), "%s '", before);
    for (const char *c = argument; *c; c++)
        text_append(command.text, sizeof(command.text), "%s%c", *c == '\'' ? "'\\'" : "", *c);
    text_append(command.text, sizeof(command.text), "'%s", after);
    return command;
}

/* The number that a file starts with, or NaN. */
static double read_number(const char *folder, const char *name)
{
    char text[PATH_MAX] = "", *end;
    text_append(text, sizeof(text), "%s/%s", folder, name);
    FILE *stream = fopen(text, "re");
    bool has_line = stream && fgets(text, sizeof(text), stream);
    if (stream)
        fclose(stream);
    double value = strtod(text, &end);
    return has_line && end != text ? value : NAN;
}

/* NaN unless the config gives the rate and the format. */
static double input_bits_per_s(const struct config *config)
{
    struct segment segment;
    plan_guess_segment(&segment, config, 1);
    if (!config->input.format.bits || config->input.sample_rate == 0)
        return NAN;
    return (double)segment.rate_hz * format_sample_bits(segment.format) * segment.n_signals;
}

static void check_interface(struct findings *findings, const struct config *config,
                            const char *name)
{
    struct ifreq request = {0}, state;
    snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
    state = request;
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    bool exists = ioctl(fd, SIOCGIFMTU, &request) == 0 && ioctl(fd, SIOCGIFFLAGS, &state) == 0;
    close(fd);
    if (!exists)
        host_report(findings, VERDICT_FAILURE, "ip link", "there is no interface %s", name);
    else if (!(state.ifr_flags & IFF_UP))
        host_report(findings, VERDICT_ADVICE, shell("sudo ip link set", name, " up").text,
                    "%s is down", name);
    else if (request.ifr_mtu < JUMBO_MTU && !(input_bits_per_s(config) < jumbo_bits_per_s))
        host_report(
            findings, VERDICT_ADVICE, shell("sudo ip link set", name, " mtu 9000").text,
            "%s has an MTU of %d: larger frames are dropped uncounted, and high rates need them",
            name, request.ifr_mtu);
    else
        host_report(findings, VERDICT_OK, NULL, "%s has an MTU of %d", name, request.ifr_mtu);
}

static bool same_host(const struct address *address, const struct sockaddr *other)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_ARE_ADDR_EQUAL(&address->v6.sin6_addr,
                                  &((const struct sockaddr_in6 *)other)->sin6_addr);
    return address->v4.sin_addr.s_addr == ((const struct sockaddr_in *)other)->sin_addr.s_addr;
}

/* Checks the interface that has the address, or for a wildcard or a group each that might be meant.
 */
static void check_address(struct findings *findings, const struct config *config,
                          const struct address *address)
{
    const struct address wildcard = {.any.sa_family = address->any.sa_family};
    bool is_any = address_is_multicast(address) || same_host(address, &wildcard.any);
    struct ifaddrs *all = NULL;
    const char *last = "";
    getifaddrs(&all);
    for (const struct ifaddrs *one = all; one; one = one->ifa_next) {
        if (!one->ifa_addr || one->ifa_addr->sa_family != address->any.sa_family ||
            strcmp(one->ifa_name, last) == 0 ||
            (is_any ? one->ifa_flags & IFF_LOOPBACK : !same_host(address, one->ifa_addr)))
            continue;
        last = one->ifa_name;
        check_interface(findings, config, last);
    }
    freeifaddrs(all);
}

void host_check_network(struct findings *findings, const struct config *config)
{
    const struct input_config *input = &config->input;
    bool has_socket = false;
    for (size_t i = 0; i < input->sources.count; i++) {
        const char *name = input->sources.items[i];
        struct address address;
        struct error unused;
        if (text_starts_with(name, source_pcap_live.scheme) && !text_ends_with(name, "/any"))
            check_interface(findings, config, name + strlen(source_pcap_live.scheme));
        if (!text_starts_with(name, source_udp.scheme) ||
            address_parse(name + strlen(source_udp.scheme), &address, &unused) < 0)
            continue;
        has_socket = true;
        if (input->interface && address_is_multicast(&address))
            check_interface(findings, config, input->interface);
        else
            check_address(findings, config, &address);
    }
    if (!has_socket)
        return;
    char command[96];
    double limit = read_number("/proc/sys/net/core", "rmem_max");
    snprintf(command, sizeof(command), "sudo sysctl -w net.core.rmem_max=%jd",
             (intmax_t)input->socket_buffer);
    if (!isnan(limit))
        host_report(findings, limit < (double)input->socket_buffer ? VERDICT_ADVICE : VERDICT_OK,
                    command,
                    "socket buffers are limited to %s, and input.socket_buffer asks for %s",
                    quantity_label_bytes(limit).text,
                    quantity_label_bytes((double)input->socket_buffer).text);
}

void host_check_engine(struct findings *findings, const struct pipeline *pipeline)
{
    const struct engine *engine = pipeline->engine;
    if (*pipeline->why_not_cuda.text)
        host_report(findings, VERDICT_ADVICE, "nvidia-smi   # or set compute.backend = \"cpu\"",
                    "the CPU engine would run (%s), because %s", engine->description,
                    pipeline->why_not_cuda.text);
    else
        host_report(findings, VERDICT_OK, NULL, "engine %s: %s", engine->ops->name,
                    engine->description);
    if (!*engine->bus_address)
        return;

    /* An idle GPU slows its link, so the speed is the most it can do; the width is the slot's. */
    char folder[96], command[96];
    snprintf(folder, sizeof(folder), "/sys/bus/pci/devices/%s", engine->bus_address);
    snprintf(command, sizeof(command), "sudo lspci -vv -s %s | grep Lnk   # then try another slot",
             engine->bus_address);
    double width = read_number(folder, "current_link_width"),
           widest = read_number(folder, "max_link_width");
    double speed = read_number(folder, "max_link_speed");
    if (!(width * speed > 0)) {
        host_report(findings, VERDICT_OK, NULL, "this host does not show the GPU's link");
        return;
    }
    bool is_too_slow = input_bits_per_s(pipeline->capture.config) > 0.75e9 * width * speed;
    host_report(findings, width < widest || is_too_slow ? VERDICT_ADVICE : VERDICT_OK, command,
                "the GPU's link has %.0f of %.0f lanes at up to %g GT/s%s", width, widest, speed,
                is_too_slow ? ", too slow for this input" : "");
}

void host_check_pinning(struct findings *findings, const struct pipeline *pipeline)
{
    struct blocks blocks = pipeline->blocks;
    size_t each = blocks_pin_some(&blocks), block_bytes = blocks.engine->block_bytes;
    host_report(findings,
                each < blocks.least    ? VERDICT_FAILURE
                : each < blocks.wanted ? VERDICT_ADVICE
                                       : VERDICT_OK,
                "free -h   # then free some memory, or lower compute.ring_size",
                "%s of the ring's %s can be %s",
                quantity_label_bytes((double)(blocks.n_pinned * block_bytes)).text,
                quantity_label_bytes((double)(blocks.wanted * blocks.n_sources * block_bytes)).text,
                *blocks.engine->bus_address ? "pinned" : "had");
    blocks_free(&blocks);
}

/* NaN unless the config says how fast rows come. */
static double output_bytes_per_s(const struct config *config, const struct output_config *output)
{
    struct segment segment;
    plan_guess_segment(&segment, config, 1);
    uint32_t first_bin;
    struct row_layout layout = plan_layout(config, output, &segment, &first_bin);
    if (!layout.bins || (config->input.sample_rate == 0 &&
                         (output->average || products_are_per_frame(output->products))))
        return NAN;
    return (double)(output_kind(output->path)->row_bytes(output, &layout) * segment.rate_hz /
                    (config_average(config, output, segment.rate_hz) * config_hop(config)));
}

static void check_output(struct findings *findings, const struct config *config,
                         const struct output_config *output)
{
    char folder[PATH_MAX];
    struct statvfs disk;
    naming_fixed_folder(output->path, folder);
    if (access(folder, W_OK | X_OK) < 0 || statvfs(folder, &disk) < 0) {
        struct command_text command = errno == ENOENT ? shell("mkdir -p", folder, "")
                                                      : shell("sudo chown \"$USER\"", folder, "");
        host_report(findings, VERDICT_FAILURE, command.text, "cannot write into %s: %m", folder);
        return;
    }
    double free_bytes = (double)disk.f_bavail * (double)disk.f_frsize,
           rate = output_bytes_per_s(config, output);
    double needed = output->keep.bytes ? (double)output->keep.bytes
                                       : rate * fmax((double)output->keep.seconds, least_room_s);
    char remark[128] = "";
    if (output->keep.bytes)
        text_append(remark, sizeof(remark), ", and keep allows %s",
                    quantity_label_bytes(needed).text);
    else if (!isnan(rate))
        text_append(remark, sizeof(remark), ", enough for %.4g hours at %s/s",
                    free_bytes / rate / 3600, quantity_label_bytes(rate).text);
    host_report(
        findings, needed > free_bytes || !disk.f_bavail ? VERDICT_ADVICE : VERDICT_OK,
        shell("df -h", folder, "   # then make room, or set rotate and a keep that fits").text,
        "%s has %s free for %s%s", folder, quantity_label_bytes(free_bytes).text, output->path,
        remark);
}

void host_check_folders(struct findings *findings, const struct config *config)
{
    struct error err;
    int detect = config_find_role(config, ROLE_DETECT);
    if (detect >= 0 && naming_check(config, &config->outputs[detect], &err) < 0)
        host_report(findings, VERDICT_FAILURE, NULL, "%s", err.text);
    for (unsigned i = 0; i < config->n_listed; i++)
        if (output_kind(config->outputs[i].path)->suffix)
            check_output(findings, config, &config->outputs[i]);
    if (!config->control.socket)
        return;
    char folder[PATH_MAX];
    naming_fixed_folder(config->control.socket, folder);
    if (access(folder, W_OK | X_OK) < 0)
        host_report(findings, VERDICT_ADVICE,
                    shell("sudo install -d -o \"$USER\"", folder, "").text,
                    "control.socket cannot be made in %s: %m; the systemd units make /run/wirefft "
                    "themselves",
                    folder);
}
