#include "tests/sim/fake_disk.h"

#include <errno.h>
#include <stdio.h>

#include "base/check.h"
#include "base/memory.h"

enum { SECTOR = 512 };

static struct fake_disk *fake(struct disk *disk)
{
    return CONTAINER_OF(disk, struct fake_disk, disk);
}

static bool may_change(struct fake_disk *disk)
{
    if (disk->changes_left == 0)
        return false;
    disk->changes_left -= disk->changes_left > 0;
    return true;
}

static int look_up(const fake_directory *names, const char *text)
{
    vector_each (name, names)
        if (strcmp(name->text, text) == 0)
            return name->file;
    return -ENOENT;
}

static void apply_change(fake_directory *names, const struct fake_change *change)
{
    size_t kept = 0;
    vector_each (name, names)
        if (strcmp(name->text, change->set.text) != 0 &&
            strcmp(name->text, change->removed.text) != 0)
            names->items[kept++] = *name;
    names->count = kept;
    if (*change->set.text)
        vector_push(names, change->set);
}

static void change_names(struct fake_disk *disk, const char *set, int file, const char *removed)
{
    struct fake_change change = {.set.file = file};
    snprintf(change.set.text, sizeof change.set.text, "%s", set);
    snprintf(change.removed.text, sizeof change.removed.text, "%s", removed);
    apply_change(&disk->names, &change);
    vector_push(&disk->unsynced, change);
}

static int open_file(struct disk *base, const char *name, int flags)
{
    struct fake_disk *disk = fake(base);
    if (!(flags & DISK_CREATE))
        return look_up(&disk->names, name);
    if (!may_change(disk))
        return -EIO;
    vector_push(&disk->files, (struct fake_file){0});
    change_names(disk, name, (int)disk->files.count - 1, "");
    return (int)disk->files.count - 1;
}

static void close_file(struct disk *disk, int file)
{
    (void)disk, (void)file;
}

static int64_t file_size(struct disk *disk, int file)
{
    return (int64_t)fake(disk)->files.items[file].data.count;
}

static int64_t read_file(struct disk *disk, int file, void *data, size_t size, uint64_t offset)
{
    CHECK(offset % DISK_BLOCK == 0 && size % DISK_BLOCK == 0 && (uintptr_t)data % DISK_BLOCK == 0);
    const byte_vector *content = &fake(disk)->files.items[file].data;
    if (offset >= content->count)
        return 0;
    size = MIN(size, content->count - offset);
    memcpy(data, content->items + offset, size);
    return (int64_t)size;
}

static void extend(byte_vector *bytes, size_t size)
{
    size_t extra = size > bytes->count ? size - bytes->count : 0;
    vector_reserve(bytes, extra);
    memset(bytes->items + bytes->count, 0, extra);
    bytes->count += extra;
}

static int write_file(struct disk *disk, int number, const void *data, size_t size, uint64_t offset)
{
    if (!may_change(fake(disk)))
        return -EIO;
    struct fake_file *file = &fake(disk)->files.items[number];
    extend(&file->data, offset + size);
    vector_copy(file->data.items + offset, data, size);
    file->dirty_from = MIN(file->dirty_from, offset);
    return 0;
}

static int sync_file(struct disk *disk, int number)
{
    if (!may_change(fake(disk)))
        return -EIO;
    struct fake_file *file = &fake(disk)->files.items[number];
    if (file->dirty_from < file->data.count) {
        extend(&file->durable, file->data.count);
        memcpy(file->durable.items + file->dirty_from, file->data.items + file->dirty_from,
               file->data.count - file->dirty_from);
    }
    file->dirty_from = SIZE_MAX;
    return 0;
}

/* With no new name, it removes. */
static int rename_file(struct disk *base, const char *from, const char *to)
{
    struct fake_disk *disk = fake(base);
    int file = look_up(&disk->names, from);
    if (file < 0)
        return file;
    if (!may_change(disk))
        return -EIO;
    change_names(disk, to, file, from);
    return 0;
}

static int remove_file(struct disk *disk, const char *name)
{
    return rename_file(disk, name, "");
}

static int sync_directory(struct disk *base)
{
    struct fake_disk *disk = fake(base);
    if (!may_change(disk))
        return -EIO;
    vector_each (change, &disk->unsynced)
        apply_change(&disk->durable_names, change);
    disk->unsynced.count = 0;
    return 0;
}

static int list_files(struct disk *disk, void (*visit)(void *context, const char *name),
                      void *context)
{
    vector_each (name, &fake(disk)->names)
        visit(context, name->text);
    return 0;
}

void fake_disk_init(struct fake_disk *disk)
{
    *disk = (struct fake_disk){.disk = {open_file, close_file, file_size, read_file, write_file,
                                        sync_file, rename_file, remove_file, sync_directory,
                                        list_files},
                               .changes_left = -1};
}

void fake_disk_free(struct fake_disk *disk)
{
    vector_each (file, &disk->files) {
        vector_free(&file->data);
        vector_free(&file->durable);
    }
    vector_free(&disk->files);
    vector_free(&disk->names);
    vector_free(&disk->durable_names);
    vector_free(&disk->unsynced);
}

static void tear(struct fake_file *file, struct random *random)
{
    if (file->dirty_from >= file->data.count)
        return;
    uint64_t survival = random_below(random, 5);
    for (size_t at = file->dirty_from / SECTOR * SECTOR; at < file->data.count; at += SECTOR) {
        size_t size = MIN(SECTOR, file->data.count - at);
        if (random_below(random, 4) < survival) {
            extend(&file->durable, at + size);
            memcpy(file->durable.items + at, file->data.items + at, size);
        }
    }
    file->data.count = 0;
    vector_append(&file->data, file->durable.items, file->durable.count);
    file->dirty_from = SIZE_MAX;
}

void fake_disk_cut_power(struct fake_disk *disk, struct random *random)
{
    vector_each (file, &disk->files)
        tear(file, random);
    vector_each (change, &disk->unsynced)
        if (random_below(random, 2))
            apply_change(&disk->durable_names, change);
    disk->unsynced.count = disk->names.count = 0;
    vector_append(&disk->names, disk->durable_names.items, disk->durable_names.count);
}

bool fake_disk_has_durably(const struct fake_disk *disk, struct slice bytes)
{
    for (size_t i = disk->durable_names.count; i-- > 0;) {
        const byte_vector *content = &disk->files.items[disk->durable_names.items[i].file].durable;
        if (content->count > 0 && memmem(content->items, content->count, bytes.data, bytes.size))
            return true;
    }
    return false;
}

struct fake_file *fake_disk_file(struct fake_disk *disk, const char *name)
{
    int file = look_up(&disk->names, name);
    return file < 0 ? NULL : &disk->files.items[file];
}
