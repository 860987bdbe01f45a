#include "cli/identity.h"

#include <dirent.h>
#include <errno.h>
#include <unistd.h>

#include "base/memory.h"
#include "cli/node.h"
#include "runtime/system.h"

/* It holds a struct identity, then the configuration's shape as text: empty unless it is a founder.
 */
#define IDENTITY_FILE "identity"

enum { DATA_FORMAT = 5 };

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

/* The identity comes last, so that a directory which has one is complete. */
static bool create(struct disk *disk, const struct layout *layout, uint32_t node, uint64_t store,
                   const char *shape, struct error *error)
{
    struct identity identity = {layout->cluster, store, node, DATA_FORMAT,
                                layout_node(layout, node)->number};
    byte_vector bytes = {0};
    append_bytes(&bytes, &identity, sizeof identity);
    append_string(&bytes, shape);
    bool is_founder = *shape != '\0';
    bool ok = node_create(disk, layout, node, is_founder, error) &&
              disk_save_checked(disk, IDENTITY_FILE, slice_borrow(bytes.items, bytes.count), error);
    vector_free(&bytes);
    return ok;
}

bool identity_create_member(struct disk *disk, const struct layout *layout, uint32_t node,
                            struct error *error)
{
    return create(disk, layout, node, system_random(), "", error);
}

static bool expect_empty(const char *directory, struct error *error)
{
    return directory_is_empty(directory) ||
           FAIL(error, ERROR_INVALID, "cannot create a node: %s is not an empty directory",
                directory);
}

char *identity_reserve(struct posix_disk *disk, const char *directory, struct error *error)
{
    if (!make_directories(directory, error) || !posix_disk_open(disk, directory, error))
        return NULL;
    char *absolute = realpath(directory, NULL);
    if (disk_check(!absolute || access(directory, W_OK) ? -errno : 0, "write to", directory,
                   error) &&
        expect_empty(directory, error))
        return absolute;
    free(absolute);
    posix_disk_close(disk);
    return NULL;
}

/* Whatever is likely to fail does so here, while every directory is still empty. */
static bool prepare_directories(struct layout *layout, struct error *error)
{
    vector_each (node, &layout->nodes)
        if (!expect_empty(node->directory, error))
            return false;
    vector_each (node, &layout->nodes) {
        if (layout_is_emulated(layout, (uint32_t)(node - layout->nodes.items)))
            continue;
        struct posix_disk disk;
        char *absolute = identity_reserve(&disk, node->directory, error);
        if (!absolute)
            return false;
        posix_disk_close(&disk);
        free(node->directory);
        node->directory = absolute;
        for (const struct layout_node *other = layout->nodes.items; other < node; other++)
            if (strcmp(other->directory, absolute) == 0)
                return FAIL(error, ERROR_INVALID, "nodes %u and %u have the same directory, %s",
                            other->facts.number, node->facts.number, absolute);
    }
    return true;
}

static bool create_founder(const struct layout *layout, uint32_t node, const char *shape,
                           struct error *error)
{
    /* Checked again under the lock: another process may have come first. */
    struct posix_disk disk;
    char *absolute = identity_reserve(&disk, layout->nodes.items[node].directory, error);
    if (!absolute)
        return false;
    bool ok = create(&disk.disk, layout, node, system_random(), shape, error);
    posix_disk_close(&disk);
    free(absolute);
    return ok;
}

bool identity_create_cluster(struct config *config, struct error *error)
{
    struct layout *layout = &config->layout;
    if (!prepare_directories(layout, error))
        return false;

    layout->cluster = system_random() | 1;
    layout->version = 1;
    char *shape = config_shape(config);
    bool ok = true;
    for (uint32_t node = 0; ok && node < layout->nodes.count; node++)
        ok = layout_is_emulated(layout, node) || create_founder(layout, node, shape, error);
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
    if (shape && *created && strcmp(created, shape) != 0)
        return FAIL(error, ERROR_INVALID,
                    "%s belongs to a cluster with another configuration. Use `cutlog node` and "
                    "`cutlog shard` to change a cluster, and leave the file with the nodes, roles "
                    "and shards that it was created with:\n%s",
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
    char *shape = config ? config_shape(config) : NULL;
    bool ok = check(saved, directory, shape, identity, error);
    free(shape);
    slice_release(&saved);
    return ok;
}

bool identity_load_layout(struct disk *disk, const struct identity *identity, struct layout *layout,
                          struct error *error)
{
    return member_load_layout(disk, layout, error) &&
           ((layout->cluster == identity->cluster && identity->node < layout->nodes.count) ||
            FAIL(error, ERROR_DAMAGED, "its files belong to different nodes"));
}
