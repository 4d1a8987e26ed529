/* A library for LD_PRELOAD that gives the C library the fault that WIREFFT_LIBC_FAULT names.
 *
 *   fsync       syncing a data file fails, as on a local disk that could not write it back
 *   close       closing a data file fails, as on NFS
 *   held:PATH   syncing a data file lasts for as long as the file PATH exists
 *   resolver    no name resolves yet
 *   clock:PATH  UTC, and the kernel's packet timestamps, are stepped. The file PATH holds two
 * 64-bit numbers: from when in nanoseconds, and by how many seconds. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* Returns what follows `name` in the fault, or NULL if the fault is another. */
static const char *fault(const char *name)
{
    const char *text = getenv("WIREFFT_LIBC_FAULT");
    return text && strncmp(text, name, strlen(name)) == 0 ? text + strlen(name) : NULL;
}

/* Goes by the content, since a file may have a temporary name. JSON begins with a brace. */
static bool is_data_file(int fd)
{
    char link[64], path[PATH_MAX] = "", folder[PATH_MAX];
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof(path) - 1) < 0 || !getcwd(folder, sizeof(folder)) ||
        strncmp(path, folder, strlen(folder)) != 0 || strstr(path, "/in."))
        return false;
    FILE *file = fopen(link, "re");
    int first = file ? fgetc(file) : EOF;
    if (file)
        fclose(file);
    return first != EOF && first != '{';
}

static int call_real(const char *name, int fd, bool fails)
{
    int rc = ((int (*)(int))dlsym(RTLD_NEXT, name))(fd);
    errno = fails ? EIO : errno;
    return fails ? -1 : rc;
}

int fsync(int fd)
{
    while (fault("held:") && is_data_file(fd) && access(fault("held:"), F_OK) == 0)
        usleep(10000);
    return call_real("fsync", fd, fault("fsync") && is_data_file(fd));
}

int close(int fd)
{
    return call_real("close", fd, fault("close") && is_data_file(fd));
}

int getaddrinfo(const char *name, const char *service, const struct addrinfo *req,
                struct addrinfo **pai)
{
    if (fault("resolver"))
        return EAI_AGAIN;
    return ((__typeof__(getaddrinfo) *)dlsym(RTLD_NEXT, "getaddrinfo"))(name, service, req, pai);
}

static const volatile int64_t *step;

__attribute__((constructor)) static void map_step(void)
{
    if (fault("clock:"))
        step = mmap(NULL, 2 * sizeof(*step), PROT_READ, MAP_SHARED, open(fault("clock:"), O_RDONLY),
                    0);
}

static void apply_step(struct timespec *time)
{
    if (step && time->tv_sec * INT64_C(1000000000) + time->tv_nsec >= step[0])
        time->tv_sec += step[1];
}

/* It makes the system call itself, because sanitizers read the clock before dlsym works. */
int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    int rc = (int)syscall(SYS_clock_gettime, clock_id, tp);
    if (clock_id == CLOCK_REALTIME)
        apply_step(tp);
    return rc;
}

int recvmmsg(int fd, struct mmsghdr *vmessages, unsigned vlen, int flags, struct timespec *tmo)
{
    int count =
        ((__typeof__(recvmmsg) *)dlsym(RTLD_NEXT, "recvmmsg"))(fd, vmessages, vlen, flags, tmo);
    for (int i = 0; i < count; i++) {
        struct msghdr *message = &vmessages[i].msg_hdr;
        for (struct cmsghdr *item = CMSG_FIRSTHDR(message); item; item = CMSG_NXTHDR(message, item))
            if (item->cmsg_level == SOL_SOCKET && item->cmsg_type == SCM_TIMESTAMPNS)
                apply_step((struct timespec *)CMSG_DATA(item));
    }
    return count;
}
