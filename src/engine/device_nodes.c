#include "engine/device_nodes.h"

#include "base/text.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Returns the N of a GPU's /dev/nvidiaN, from the driver's description of that GPU, or -1. */
static long read_minor(const char *path)
{
    static const char key[] = "Device Minor:";
    FILE *file = fopen(path, "re");
    if (!file)
        return -1;
    long minor = -1;
    for (char line[256]; fgets(line, sizeof(line), file);)
        if (text_starts_with(line, key))
            minor = strtol(line + strlen(key), NULL, 10);
    fclose(file);
    return minor;
}

static void list_if_missing(char *list, size_t size, const char *path)
{
    if (access(path, F_OK) < 0)
        text_append(list, size, "%s%s", *list ? ", " : "", path);
}

bool device_nodes_are_missing(struct device_nodes *nodes)
{
    glob_t gpus;
    if (glob("/proc/driver/nvidia/gpus/*/information", 0, NULL, &gpus) != 0)
        return false;
    char missing[256] = "";
    *nodes = (struct device_nodes){.command = "sudo nvidia-modprobe -c 255"};
    list_if_missing(missing, sizeof(missing), "/dev/nvidiactl");
    for (size_t i = 0; i < gpus.gl_pathc; i++) {
        long minor = read_minor(gpus.gl_pathv[i]);
        if (minor < 0)
            continue;
        char path[32];
        snprintf(path, sizeof(path), "/dev/nvidia%ld", minor);
        list_if_missing(missing, sizeof(missing), path);
        text_append(nodes->command, sizeof(nodes->command), " -c %ld", minor);
    }
    globfree(&gpus);
    list_if_missing(missing, sizeof(missing), "/dev/nvidia-uvm");
    text_append(nodes->command, sizeof(nodes->command), " && sudo nvidia-modprobe -u -c 0");
    text_append(nodes->problem, sizeof(nodes->problem),
                "the NVIDIA driver is loaded, but there is no %s; the systemd units make these "
                "device nodes if nvidia-modprobe is installed",
                missing);
    return *missing;
}
