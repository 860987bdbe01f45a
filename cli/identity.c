#include "cli/identity.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/node.h"
#include "runtime/posix_disk.h"
#include "runtime/system.h"

/* It holds a struct identity, then the configuration's shape as text. */
#define IDENTITY_FILE "identity"

enum { DATA_FORMAT = 1 };

bool directory_is_empty(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return errno == ENOENT;
    const struct dirent *entry = readdir(directory);
    while (entry && (entry->d_name[0] == '.' || strcmp(entry->d_name, "lost+found") == 0))
        entry = readdir(directory);
    closedir(directory);
    return !entry;
}

static bool save(struct disk *disk, const struct identity *identity, const char *shape,
                 struct error *error)
{
    byte_vector bytes = {0};
    append_bytes(&bytes, identity, sizeof *identity);
    append_string(&bytes, shape);
    bool ok = disk_save_checked(disk, IDENTITY_FILE, slice_borrow(bytes.items, bytes.count), error);
    vector_free(&bytes);
    return ok;
}

static bool expect_empty(const char *directory, struct error *error)
{
    return directory_is_empty(directory) ||
           FAIL(error, ERROR_INVALID, "cannot create a cluster: %s is not an empty directory",
                directory);
}

/* Whatever is likely to fail does so here, while every directory is still empty. */
static bool prepare_directories(const struct layout *layout, struct error *error)
{
    vector_each (node, &layout->nodes)
        if (!expect_empty(node->directory, error))
            return false;
    struct stat *places = allocate_zeroed(layout->nodes.count, sizeof *places);
    bool ok = true;
    for (size_t i = 0; ok && i < layout->nodes.count; i++) {
        const char *directory = layout->nodes.items[i].directory;
        ok = make_directories(directory, error) &&
             disk_check(access(directory, W_OK) || stat(directory, &places[i]) ? -errno : 0,
                        "write to", directory, error);
        for (size_t j = 0; ok && j < i; j++)
            if (places[j].st_dev == places[i].st_dev && places[j].st_ino == places[i].st_ino)
                ok = FAIL(error, ERROR_INVALID, "nodes %zu and %zu have the same directory, %s", j,
                          i, directory);
    }
    free(places);
    return ok;
}

static bool create_directory(const struct layout_node *node, const struct identity *identity,
                             const char *shape, struct error *error)
{
    struct posix_disk disk;
    if (!posix_disk_open(&disk, node->directory, error))
        return false;
    /* Checked again under the lock: another process may have come first. */
    bool ok = expect_empty(node->directory, error) && node_create(&disk.disk, node->roles, error) &&
              save(&disk.disk, identity, shape, error);
    posix_disk_close(&disk);
    return ok;
}

bool identity_create_cluster(const struct config *config, struct error *error)
{
    const struct layout *layout = &config->layout;
    if (!prepare_directories(layout, error))
        return false;

    uint64_t cluster = system_random() | 1;
    char *shape = config_shape(config);
    bool ok = true;
    for (uint32_t i = 0; ok && i < layout->nodes.count; i++)
        ok = create_directory(&layout->nodes.items[i],
                              &(struct identity){cluster, system_random(), i, DATA_FORMAT}, shape,
                              error);
    free(shape);
    return ok;
}

static bool check(struct slice saved, const char *directory, const char *shape,
                  struct identity *identity, struct error *error)
{
    *identity = (struct identity){0};
    if (saved.size > sizeof *identity && saved.data[saved.size - 1] == '\0')
        memcpy(identity, saved.data, sizeof *identity);
    if (identity->format != DATA_FORMAT)
        return FAIL(error, ERROR_INVALID, "%s has data format %u, and this cutlog reads format %d",
                    directory, identity->format, DATA_FORMAT);
    const char *created = (const char *)saved.data + sizeof *identity;
    if (strcmp(created, shape) != 0)
        return FAIL(error, ERROR_INVALID,
                    "%s belongs to a cluster with another configuration. Give --config a file with "
                    "the nodes, "
                    "roles and shards that it was created with:\n%s",
                    directory, created);
    return true;
}

bool identity_load(struct disk *disk, const char *directory, const struct config *config,
                   struct identity *identity, struct error *error)
{
    struct slice saved;
    if (!disk_load_checked(disk, IDENTITY_FILE, &saved, error)) {
        error_set(error, error->code, "%s: %s", directory, error->message);
        return false;
    }
    char *shape = config_shape(config);
    bool ok = check(saved, directory, shape, identity, error);
    free(shape);
    slice_release(&saved);
    return ok;
}
