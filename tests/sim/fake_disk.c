#include "tests/sim/fake_disk.h"

#include <errno.h>
#include <stdio.h>

#include "base/check.h"
#include "base/memory.h"

#define UNLIMITED_TOTAL (UINT64_C(1) << 40)

enum { SECTOR = 512, ROT_TRIES = 256 };

static struct fake_disk *fake(struct disk *disk)
{
    return CONTAINER_OF(disk, struct fake_disk, disk);
}

static bool may_change(struct fake_disk *disk)
{
    if (disk->changes_left == 0) {
        disk->has_failed = true;
        return false;
    }
    disk->changes_left -= disk->changes_left > 0;
    return true;
}

static bool may_sync(struct fake_disk *disk)
{
    bool fails = disk->syncs_left == 0;
    disk->syncs_left -= disk->syncs_left >= 0;
    disk->has_failed |= fails;
    return !fails;
}

static uint64_t size_of(const struct fake_file *file)
{
    return MAX(file->data.count, file->allocated);
}

static int measure_space(struct disk *base, struct disk_space *space)
{
    const struct fake_disk *disk = fake(base);
    uint64_t total = disk->capacity ? disk->capacity : UNLIMITED_TOTAL, used = disk->foreign;
    vector_each (name, &disk->names)
        used += size_of(&disk->files.items[name->file]);
    *space = (struct disk_space){total, total - MIN(used, total)};
    return 0;
}

/* Admits a change that leaves the file with at least this size. */
static int admit(struct fake_disk *disk, const struct fake_file *file, uint64_t size)
{
    if (!may_change(disk))
        return -EIO;
    if (disk->capacity == 0 || size <= size_of(file))
        return 0;
    struct disk_space space;
    measure_space(&disk->disk, &space);
    if (size - size_of(file) <= space.free)
        return 0;
    disk->has_failed = true;
    return -ENOSPC;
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
    return (int64_t)size_of(&fake(disk)->files.items[file]);
}

static int64_t read_file(struct disk *disk, int number, void *data, size_t size, uint64_t offset)
{
    CHECK(offset % DISK_BLOCK == 0 && size % DISK_BLOCK == 0 && (uintptr_t)data % DISK_BLOCK == 0);
    const struct fake_file *file = &fake(disk)->files.items[number];
    if (offset >= size_of(file))
        return 0;
    size = MIN(size, size_of(file) - offset);
    size_t written = offset < file->data.count ? MIN(size, file->data.count - offset) : 0;
    if (written > 0)
        memcpy(data, file->data.items + offset, written);
    memset((uint8_t *)data + written, 0, size - written);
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
    struct fake_file *file = &fake(disk)->files.items[number];
    int result = admit(fake(disk), file, offset + size);
    if (result < 0)
        return result;
    extend(&file->data, offset + size);
    vector_copy(file->data.items + offset, data, size);
    file->dirty_from = MIN(file->dirty_from, offset);
    file->last_write_from = offset;
    file->last_write_to = offset + size;
    return 0;
}

static int allocate_file(struct disk *disk, int number, uint64_t size)
{
    struct fake_file *file = &fake(disk)->files.items[number];
    int result = admit(fake(disk), file, size);
    if (result == 0)
        file->allocated = MAX(file->allocated, size);
    return result;
}

static int truncate_file(struct disk *disk, int number, uint64_t size)
{
    struct fake_file *file = &fake(disk)->files.items[number];
    CHECK(size <= file->data.count);
    if (!may_change(fake(disk)))
        return -EIO;
    file->data.count = size;
    file->durable.count = MIN(file->durable.count, size);
    return 0;
}

static void tear(struct fake_file *file, struct random *random)
{
    if (file->allocated > file->durably_allocated && random_below(random, 2))
        file->durably_allocated = file->allocated;
    file->allocated = file->durably_allocated;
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

static int sync_file(struct disk *base, int number)
{
    struct fake_disk *disk = fake(base);
    if (!may_change(disk))
        return -EIO;
    struct fake_file *file = &disk->files.items[number];
    if (!may_sync(disk)) {
        tear(file, &disk->random);
        return -EIO;
    }
    file->durably_allocated = file->allocated;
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

static void free_file(struct fake_file *file)
{
    vector_free(&file->data);
    vector_free(&file->durable);
}

/* Only when the names and the durable names agree. */
static void free_nameless_files(struct fake_disk *disk)
{
    bool *is_named = allocate_zeroed(disk->files.count, sizeof *is_named);
    vector_each (name, &disk->names)
        is_named[name->file] = true;
    for (size_t i = 0; i < disk->files.count; i++)
        if (!is_named[i])
            free_file(&disk->files.items[i]);
    free(is_named);
}

static int sync_directory(struct disk *base)
{
    struct fake_disk *disk = fake(base);
    if (!may_change(disk) || !may_sync(disk))
        return -EIO;
    vector_each (change, &disk->unsynced)
        apply_change(&disk->durable_names, change);
    disk->unsynced.count = 0;
    free_nameless_files(disk);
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
                                        list_files, measure_space, allocate_file, truncate_file},
                               .changes_left = -1,
                               .syncs_left = -1};
}

void fake_disk_free(struct fake_disk *disk)
{
    vector_each (file, &disk->files)
        free_file(file);
    vector_free(&disk->files);
    vector_free(&disk->names);
    vector_free(&disk->durable_names);
    vector_free(&disk->unsynced);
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
    free_nameless_files(disk);
}

static size_t synced_size(const struct fake_file *file)
{
    return MIN(file->durable.count, file->dirty_from);
}

static struct fake_file *choose_file(struct fake_disk *disk, struct random *random,
                                     const char *prefix)
{
    struct fake_file *chosen = NULL;
    uint64_t candidates = 0;
    vector_each (name, &disk->names) {
        struct fake_file *file = &disk->files.items[name->file];
        if (strncmp(name->text, prefix, strlen(prefix)) == 0 &&
            strcmp(name->text, DISK_RESERVE_FILE) != 0 && synced_size(file) > 0 &&
            random_below(random, ++candidates) == 0)
            chosen = file;
    }
    return chosen;
}

/* Judges by the whole word, so that the high bytes of a length do not count as padding. */
static bool is_padding(const struct fake_file *file, size_t offset)
{
    uint64_t word = 0;
    size_t start = offset - offset % sizeof word;
    memcpy(&word, file->durable.items + start, MIN(sizeof word, file->durable.count - start));
    return word == 0;
}

bool fake_disk_rot(struct fake_disk *disk, struct random *random, const char *prefix)
{
    struct fake_file *file = choose_file(disk, random, prefix);
    if (!file)
        return false;
    size_t from = 0, to = synced_size(file);
    if (random_below(random, 4) == 0 && file->last_write_from < MIN(to, file->last_write_to)) {
        from = file->last_write_from;
        to = MIN(to, file->last_write_to);
    }
    size_t offset, tries = random_below(random, 8) == 0 ? 1 : ROT_TRIES;
    do {
        offset = from + random_below(random, to - from);
    } while (--tries > 0 && is_padding(file, offset));

    uint8_t bit = (uint8_t)(1 << random_below(random, 8));
    file->data.items[offset] ^= bit;
    file->durable.items[offset] ^= bit;
    return true;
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

uint64_t fake_disk_durable_size(const struct fake_disk *disk, const char *name)
{
    int file = look_up(&disk->durable_names, name);
    return file < 0 || look_up(&disk->names, name) < 0 ? 0 : synced_size(&disk->files.items[file]);
}
