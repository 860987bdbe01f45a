/* The calls that change what a directory holds. */
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "control.h"
#include "replace.h"
#include "undo.h"

/* A name in a watched directory. */
struct place {
    int directory;
    ino_t inode; /* The directory's. */
    char name[NAME_MAX + 1];
};

static bool find_place(int base, const char *path, struct place *place)
{
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    snprintf(place->name, sizeof place->name, "%s", basename(copy));
    place->directory = REAL(openat)(base, dirname(copy), O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (place->directory < 0)
        return false;
    struct stat status;
    if (!is_watched(place->directory, &status)) {
        close(place->directory);
        return false;
    }
    place->inode = status.st_ino;
    return true;
}

static bool enter(int base, const char *path, struct place *place)
{
    if (!find_place(base, path, place))
        return false;
    undo_lock(place->inode);
    return true;
}

static int leave(const struct place *place, int result)
{
    undo_unlock(place->inode);
    close(place->directory);
    return result;
}

/* The type bits of its mode, or 0 if there is nothing there. */
static mode_t type_at(const struct place *place)
{
    struct stat status;
    bool exists = fstatat(place->directory, place->name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    return exists ? status.st_mode & S_IFMT : 0;
}

static int open_with(int base, const char *path, int flags, va_list rest)
{
    bool has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
    struct place place;
    if (!(flags & (O_CREAT | O_TRUNC)) || !enter(base, path, &place))
        return REAL(openat)(base, path, flags, mode);
    bool is_new = !type_at(&place);
    if (is_new)
        undo_save_names(place.directory, "", place.name);
    int file = leave(&place, REAL(openat)(base, path, flags & ~O_TRUNC, mode));
    /* Apart, so that the old contents are saved. */
    if (file >= 0 && (flags & O_TRUNC) && !is_new)
        require(ftruncate(file, 0) == 0, "truncate a file on opening it");
    return file;
}

static int on_openat(int base, const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int file = open_with(base, path, flags, rest);
    va_end(rest);
    return file;
}
REPLACE_WITH_64(openat, on_openat);

static int on_open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    int file = open_with(AT_FDCWD, path, flags, rest);
    va_end(rest);
    return file;
}
REPLACE_WITH_64(open, on_open);

static int on_mkdirat(int base, const char *path, mode_t mode)
{
    struct place place;
    if (!enter(base, path, &place))
        return REAL(mkdirat)(base, path, mode);
    if (!type_at(&place))
        undo_save_names(place.directory, "", place.name);
    return leave(&place, REAL(mkdirat)(base, path, mode));
}
REPLACE(mkdirat, on_mkdirat);

static int on_mkdir(const char *path, mode_t mode)
{
    return on_mkdirat(AT_FDCWD, path, mode);
}
REPLACE(mkdir, on_mkdir);

static int on_unlinkat(int base, const char *path, int flags)
{
    struct place place;
    if (!enter(base, path, &place))
        return REAL(unlinkat)(base, path, flags);
    struct stat status;
    if (fstatat(place.directory, place.name, &status, AT_SYMLINK_NOFOLLOW) == 0) {
        /* A directory cannot be pinned, so its removal is durable at once, as it might be. */
        if (!S_ISDIR(status.st_mode))
            undo_save_names(place.directory, place.name, "");
        else if (flags & AT_REMOVEDIR)
            undo_retire(status.st_ino);
    }
    return leave(&place, REAL(unlinkat)(base, path, flags));
}
REPLACE(unlinkat, on_unlinkat);

static int on_unlink(const char *path)
{
    return on_unlinkat(AT_FDCWD, path, 0);
}
REPLACE(unlink, on_unlink);

static int on_rmdir(const char *path)
{
    return on_unlinkat(AT_FDCWD, path, AT_REMOVEDIR);
}
REPLACE(rmdir, on_rmdir);

static int on_remove(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) ? on_rmdir(path) : on_unlink(path);
}
REPLACE(remove, on_remove);

static int on_renameat(int from_base, const char *from, int to_base, const char *to)
{
    struct place source, target;
    bool arrives = find_place(to_base, to, &target);
    if (arrives)
        close(target.directory);
    bool departs = enter(from_base, from, &source);
    if (!arrives && !departs)
        return REAL(renameat)(from_base, from, to_base, to);
    require(arrives && departs && source.inode == target.inode, "undo a move between directories");
    if (type_at(&source) && strcmp(source.name, target.name) != 0)
        undo_save_names(source.directory, source.name, target.name);
    return leave(&source, REAL(renameat)(from_base, from, to_base, to));
}
REPLACE(renameat, on_renameat);

static int on_rename(const char *from, const char *to)
{
    return on_renameat(AT_FDCWD, from, AT_FDCWD, to);
}
REPLACE(rename, on_rename);
