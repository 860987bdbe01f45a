/* The calls that make changes durable. Syncing a file does nothing for its name. */
#include <errno.h>
#include <signal.h>
#include <unistd.h>

#include "control.h"
#include "replace.h"
#include "undo.h"

static int sync_with(int (*real)(int), int file)
{
    struct stat status;
    if (!is_watched(file, &status))
        return real(file);
    if (count_down(&control->die_at_sync))
        raise(SIGKILL);
    if (count_down(&control->fail_sync)) {
        errno = EIO;
        return -1;
    }
    if (control->skip_syncs)
        return 0;
    undo_lock(status.st_ino);
    /* The real one is needed only for the time that it takes, in which a kill may come. */
    int result = real(file);
    if (result == 0)
        undo_retire(status.st_ino);
    undo_unlock(status.st_ino);
    return result;
}

static int on_fsync(int file)
{
    return sync_with(REAL(fsync), file);
}
REPLACE(fsync, on_fsync);

static int on_fdatasync(int file)
{
    return sync_with(REAL(fdatasync), file);
}
REPLACE(fdatasync, on_fdatasync);
