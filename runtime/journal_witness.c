/* A note of how far the journal has been synced, in a file of its own.
 *
 * A last write that is wholly gone looks like one that was torn, and never acknowledged. The note
 * tells them apart. It is written after the sync and is never synced itself, so it costs no wait:
 * a power cut can leave it behind the truth, but nothing can put it ahead. */
#include <stdio.h>

#include "runtime/journal_internal.h"

struct witness {
    uint64_t end, salted_end;
};

static struct file_name witness_name(const struct journal_options *options)
{
    struct file_name name;
    snprintf(name.text, sizeof name.text, "%s.synced", options->name);
    return name;
}

bool witness_write(struct disk *disk, const struct journal_options *options, int *file,
                   uint64_t end, struct error *error)
{
    struct file_name name = witness_name(options);
    struct witness witness = {end, end ^ options->salt};
    if (*file < 0)
        *file = disk_open(disk, name.text, DISK_CREATE);
    return disk_check(*file, "create", name.text, error) &&
           disk_check(disk_write(disk, *file, &witness, sizeof witness, 0), "write", name.text,
                      error);
}

bool witness_read(struct disk *disk, const struct journal_options *options, uint64_t *end,
                  struct error *error)
{
    struct witness witness = {0};
    struct slice content;
    *end = 0;
    if (!disk_load(disk, witness_name(options).text, &content, error))
        return error->code == ERROR_NOT_FOUND;
    if (content.size == sizeof witness)
        memcpy(&witness, content.data, sizeof witness);
    slice_release(&content);
    if ((witness.end ^ options->salt) == witness.salted_end)
        *end = witness.end;
    return true;
}
