/* What the test asks for. CUTLOG_SHIM_DATA names the directory to watch, and CUTLOG_SHIM_STATE one
 * outside it, on the same file system, for the control file and the undo logs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

/* Shared with the test by mapping the file `control`. Mirrored in faulty_machine.py. */
struct control {
    _Atomic int64_t fail_write, fail_sync, die_at_sync; /* Countdowns. 0 is off. */
    _Atomic int64_t skip_syncs;
    _Atomic int64_t disk_bytes; /* 0 is the real disk. */
    _Atomic int64_t clock_offset_s;
};

extern struct control *control;
extern const char *data_directory, *state_directory;

/* True for the call that brings it to 0. */
bool count_down(_Atomic int64_t *countdown);

/* Is it the data directory, or a file or directory in it? If so, fills in `status`. */
bool is_watched(int file, struct stat *status);

struct descriptor_path {
    char text[32];
};

struct descriptor_path path_of(int file);

/* Aborts otherwise: a shim that carried on would make a test pass or fail for no reason. */
void require(bool condition, const char *what);
