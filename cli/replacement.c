#include "cli/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/command.h"
#include "cli/units.h"
#include "runtime/system.h"

static const char *_Atomic draft_to_remove;

static void on_signal(int number)
{
    if (draft_to_remove)
        unlink(draft_to_remove);
    raise(number);
}

static void remove_if_interrupted(const char *draft)
{
    static const int signals[] = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    draft_to_remove = draft;
    for (size_t i = 0; i < LENGTH(signals); i++) {
        struct sigaction old, action = {.sa_handler = on_signal, .sa_flags = SA_RESETHAND};
        if (sigaction(signals[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(signals[i], &action, NULL);
    }
}

static char *directory_of(const char *path)
{
    char *copy = copy_string(path), *directory = copy_string(dirname(copy));
    free(copy);
    return directory;
}

static bool cannot_write(const struct replacement *replacement)
{
    return refuse("cannot write %s: %s", replacement->path, strerror(errno));
}

/* The descriptor that a path such as /dev/stdout stands for, or -1. To replace the file behind it
 * would lose whatever else is written there. */
static int descriptor_named(const char *path)
{
    static const char *const folders[] = {"/dev/fd/", "/proc/self/fd/"};
    uint64_t number;
    for (const char *const *folder = folders; folder < folders + LENGTH(folders); folder++)
        if (strncmp(path, *folder, strlen(*folder)) == 0 &&
            parse_number(path + strlen(*folder), &number) && number <= INT_MAX)
            return (int)number;
    if (strcmp(path, "/dev/stdout") == 0)
        return STDOUT_FILENO;
    return strcmp(path, "/dev/stderr") == 0 ? STDERR_FILENO : -1;
}

bool replacement_begin(struct replacement *replacement, const char *path)
{
    struct stat old;
    bool exists = stat(path, &old) == 0;
    int named = descriptor_named(path);
    if (named >= 0 || (exists && !S_ISREG(old.st_mode))) {
        *replacement = (struct replacement){.path = copy_string(path)};
        replacement->fd =
            named >= 0 ? fcntl(named, F_DUPFD_CLOEXEC, 0) : open(path, O_WRONLY | O_CLOEXEC);
        return replacement->fd >= 0 || cannot_write(replacement);
    }
    char *target = realpath(path, NULL); /* A symbolic link stays one. */
    replacement->path = target ? target : copy_string(path);
    char *directory = directory_of(replacement->path);
    replacement->draft = format_string("%s/.cutlog-%016" PRIx64, directory, system_random());
    free(directory);
    remove_if_interrupted(replacement->draft);

    mode_t mode = exists ? old.st_mode & ACCESSPERMS : DEFFILEMODE;
    replacement->fd = open(replacement->draft, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (replacement->fd >= 0 && exists)
        (void)fchmod(replacement->fd, mode); /* The umask is for new files. */
    return replacement->fd >= 0 || cannot_write(replacement);
}

bool replacement_restart(const struct replacement *replacement)
{
    return replacement->draft && ftruncate(replacement->fd, 0) == 0 &&
           lseek(replacement->fd, 0, SEEK_SET) == 0;
}

bool replacement_end(struct replacement *replacement, bool is_whole)
{
    /* Without the sync, a power cut could leave the new name on a part. */
    if (is_whole && replacement->draft &&
        (fsync(replacement->fd) != 0 || rename(replacement->draft, replacement->path) != 0))
        is_whole = cannot_write(replacement);
    if (!is_whole && replacement->draft)
        unlink(replacement->draft);
    if (replacement->fd >= 0)
        close(replacement->fd);
    draft_to_remove = NULL;
    free(replacement->draft);
    free(replacement->path);
    return is_whole;
}
