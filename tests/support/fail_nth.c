/* Preloaded into a command. Of the calls that change files under FAIL_UNDER, number FAIL_AT fails
 * with EIO, or kills the process if FAIL_BY_KILL is set. It then creates the file FAIL_SIGN. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/uio.h>
#include <unistd.h>

static int calls;

static int path_fails(const char *path) {
    const char *under = getenv("FAIL_UNDER");
    if (!under || !strstr(path, under)) return 0;
    if (__atomic_add_fetch(&calls, 1, __ATOMIC_SEQ_CST) != atoi(getenv("FAIL_AT"))) return 0;
    close(creat(getenv("FAIL_SIGN"), 0600));
    if (getenv("FAIL_BY_KILL")) raise(SIGKILL);
    errno = EIO;
    return 1;
}

static int file_fails(int file) {
    char link[64], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && path_fails(path);
}

#define WRAP(type, name, fails, parameters, arguments) \
    type name parameters { \
        return fails ? -1 : ((type(*) parameters)dlsym(RTLD_NEXT, #name))arguments; \
    }

WRAP(ssize_t, write, file_fails(f), (int f, const void *b, size_t n), (f, b, n))
WRAP(ssize_t, writev, file_fails(f), (int f, const struct iovec *v, int n), (f, v, n))
WRAP(ssize_t, pwrite, file_fails(f), (int f, const void *b, size_t n, off_t o), (f, b, n, o))
WRAP(ssize_t, pwrite64, file_fails(f), (int f, const void *b, size_t n, off64_t o), (f, b, n, o))
WRAP(int, fsync, file_fails(f), (int f), (f))
WRAP(int, fdatasync, file_fails(f), (int f), (f))
WRAP(int, link, path_fails(to), (const char *from, const char *to), (from, to))
WRAP(int, rename, path_fails(to), (const char *from, const char *to), (from, to))
WRAP(int, linkat, path_fails(to), (int a, const char *from, int b, const char *to, int flags),
     (a, from, b, to, flags))
