#include "tools/bench/veth.h"

#include "base/text.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Runs `ip` with these words, which hold nothing of the user's. */
static int run_ip(const char *words, struct error *err)
{
    char text[256] = "", *rest = text, *arguments[32] = {0};
    text_append(text, sizeof(text), "ip %s", words);
    for (size_t count = 0; rest;)
        arguments[count++] = strsep(&rest, " ");
    pid_t child;
    int status, failure = posix_spawnp(&child, "ip", NULL, NULL, arguments, environ);
    if (failure)
        return error_set(err, "--veth needs the program ip, from iproute2: %s", strerror(failure));
    if (waitpid(child, &status, 0) < 0 || status != 0)
        return error_set(err, "`ip %s` failed", words);
    return 0;
}

/* Returns a descriptor of the new namespace. */
static int enter_new_namespace(struct error *err)
{
    int fd =
        unshare(CLONE_NEWNET) < 0 ? -1 : open("/proc/thread-self/ns/net", O_RDONLY | O_CLOEXEC);
    return fd < 0 ? error_set(err, "--veth cannot make a network namespace: %m; run it as root, or "
                                   "under `unshare -r`")
                  : fd;
}

static int raise_end(int namespace, const char *address, struct error *err)
{
    char words[96] = "";
    text_append(words, sizeof(words), "address add %s/24 dev " VETH_INTERFACE, address);
    if (setns(namespace, CLONE_NEWNET) < 0)
        return error_set(err, "cannot enter a network namespace: %m");
    if (run_ip(words, err) < 0 || run_ip("link set lo up", err) < 0)
        return -1;
    /* Packets that wait for ARP would be lost. Without it they go to the sender's own hardware
     * address, so both ends get the same. */
    return run_ip("link set " VETH_INTERFACE " mtu 65535 address 02:00:00:00:00:01 arp off up",
                  err);
}

int veth_open(struct error *err)
{
    int sender = enter_new_namespace(err), receiver = sender < 0 ? -1 : enter_new_namespace(err);
    char words[160] = "";
    text_append(words, sizeof(words),
                "link add " VETH_INTERFACE " type veth peer name " VETH_INTERFACE
                " netns /proc/%d/fd/%d",
                getpid(), sender);
    bool is_up = receiver >= 0 && run_ip(words, err) == 0 &&
                 raise_end(sender, "192.0.2.2", err) == 0 &&
                 raise_end(receiver, VETH_RECEIVER, err) == 0;
    if (receiver >= 0)
        close(receiver);
    if (!is_up && sender >= 0)
        close(sender);
    return is_up ? sender : -1;
}
