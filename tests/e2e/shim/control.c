#include "control.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct control no_faults;
struct control *control = &no_faults;
const char *data_directory, *state_directory;

void require(bool condition, const char *what)
{
    if (condition)
        return;
    fprintf(stderr, "the fault shim cannot %s (errno: %m)\n", what);
    abort();
}

__attribute__((constructor)) static void attach(void)
{
    state_directory = getenv("CUTLOG_SHIM_STATE");
    const char *data = getenv("CUTLOG_SHIM_DATA");
    require(state_directory && data, "run without CUTLOG_SHIM_STATE and CUTLOG_SHIM_DATA");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/control", state_directory);
    int file = open(path, O_RDWR | O_CLOEXEC);
    void *shared = mmap(NULL, sizeof *control, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    require(shared != MAP_FAILED, "map its control file");
    close(file);
    control = shared;
    data_directory = data;
}

bool count_down(_Atomic int64_t *countdown)
{
    int64_t left = *countdown;
    while (left > 0 && !atomic_compare_exchange_weak(countdown, &left, left - 1))
        continue;
    return left == 1;
}

struct descriptor_path path_of(int file)
{
    struct descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", file);
    return path;
}

/* Asking the kernel each time spares us from following every open, dup and close. */
bool is_watched(int file, struct stat *status)
{
    if (!data_directory || fstat(file, status) < 0 ||
        !(S_ISREG(status->st_mode) || S_ISDIR(status->st_mode)))
        return false;
    char path[PATH_MAX];
    ssize_t size = readlink(path_of(file).text, path, sizeof path);
    require(size > 0, "read /proc/self/fd");
    size_t prefix = strlen(data_directory);
    return (size_t)size >= prefix && memcmp(path, data_directory, prefix) == 0 &&
           ((size_t)size == prefix || path[prefix] == '/');
}
