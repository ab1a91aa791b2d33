/* Preloaded, this makes every disk one that cannot map SQLite's -shm file, like NFS or Lustre. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef void *Map(void *, size_t, int, int, int, off_t);

static void *map(void *start, size_t length, int protection, int flags, int file, off_t offset) {
    char link[64], name[4096];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    ssize_t size = file < 0 ? 0 : readlink(link, name, sizeof name);
    if (size > 4 && memcmp(name + size - 4, "-shm", 4) == 0) {
        errno = ENODEV;
        return MAP_FAILED;
    }
    return ((Map *)dlsym(RTLD_NEXT, "mmap"))(start, length, protection, flags, file, offset);
}

Map mmap __attribute__((alias("map"))), mmap64 __attribute__((alias("map")));
