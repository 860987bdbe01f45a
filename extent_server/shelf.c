/* Keeps the files in step with the catalogue: reports those that are missing or damaged, and
 * deletes those that it no longer names.
 *
 * A file is begun only for a task in our copy of the catalogue, and that copy never goes back, even
 * across a restart. So a file that it does not name was abandoned or deleted by a committed
 * command. */
#include <errno.h>
#include <inttypes.h>

#include "base/sort.h"
#include "extent_server/server.h"

#define LOOK_PERIOD (100 * MILLISECOND)
#define TELL_PERIOD SECOND

static size_t place_of(const u64_vector *keys, uint64_t key)
{
    return vector_search(keys, other, *other < key);
}

static bool contains(const u64_vector *keys, uint64_t key)
{
    size_t at = place_of(keys, key);
    return at < keys->count && keys->items[at] == key;
}

static bool insert(u64_vector *keys, uint64_t key)
{
    size_t at = place_of(keys, key);
    bool is_new = !contains(keys, key);
    if (is_new)
        vector_insert(keys, at, key);
    return is_new;
}

struct inventory {
    u64_vector *files;
    VECTOR(struct piece_name) drafts;
};

static void note_file(void *context, const char *name)
{
    struct inventory *inventory = context;
    char *rest;
    if (strncmp(name, "extent-", strlen("extent-")) != 0)
        return;
    uint64_t id = strtoull(name + strlen("extent-"), &rest, 10);
    unsigned piece = (unsigned)strtoul(rest + (*rest != '\0'), NULL, 10);
    if (strcmp(name, piece_name(piece_key(id, piece)).text) == 0)
        vector_push(inventory->files, piece_key(id, piece));
    else if (strcmp(name, piece_draft_name(id, piece).text) == 0)
        vector_push(&inventory->drafts, piece_draft_name(id, piece));
}

static bool remove_file(struct disk *disk, const char *name, struct error *error)
{
    int result = disk->remove(disk, name);
    return result == -ENOENT || disk_check(result, "delete", name, error);
}

bool shelf_open(struct extent_server *server, struct error *error)
{
    struct disk *disk = server->host->disk;
    struct inventory inventory = {&server->shelf.files};
    bool ok =
        disk_check(disk->list(disk, note_file, &inventory), "list", "the data directory", error);
    vector_each (draft, &inventory.drafts)
        ok = ok && remove_file(disk, draft->text, error);
    vector_free(&inventory.drafts);
    inventory.files->count = sort_distinct(inventory.files->items, inventory.files->count);
    return ok;
}

void shelf_add(struct extent_server *server, uint64_t key)
{
    struct shelf *shelf = &server->shelf;
    insert(&shelf->files, key);
    (void)spares_forget(server, key);
    size_t at = place_of(&shelf->wounds, key);
    if (contains(&shelf->wounds, key))
        vector_remove(&shelf->wounds, at);
    shelf->as_of = 0;
}

const struct extent_facts *shelf_extent_of(const struct extent_server *server, uint64_t key)
{
    const struct shelf *shelf = &server->shelf;
    size_t at = vector_search(&shelf->holdings, holding, holding->key < key);
    const struct extent_facts *extent =
        at < shelf->holdings.count
            ? archive_extent_at(server->archive, shelf->holdings.items[at].position)
            : NULL;
    bool is_ours = extent && extent->id == key / PIECES_MAX &&
                   extent_piece_on(extent, server->network->self) == (int)(key % PIECES_MAX);
    return is_ours ? extent : NULL;
}

static bool is_unlisted(const struct extent_facts *extent, uint64_t key)
{
    return extent && !(extent->damaged & 1U << key % PIECES_MAX);
}

void shelf_note_wound(struct extent_server *server, uint64_t key, const char *cause)
{
    if (!is_unlisted(shelf_extent_of(server, key), key) || !insert(&server->shelf.wounds, key))
        return;
    server->host->note(server->host, "%s is damaged: %s", piece_name(key).text, cause);
    server->shelf.tell_at = 0;
    network_advance_again(server->network);
}

static int compare_holdings(const void *left, const void *right)
{
    const struct holding *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

static void list_holdings(struct extent_server *server)
{
    struct shelf *shelf = &server->shelf;
    shelf->holdings.count = 0;
    vector_each (extent, &server->archive->extents) {
        int piece = extent_piece_on(extent, server->network->self);
        if (piece >= 0)
            vector_push(&shelf->holdings, (struct holding){piece_key(extent->id, (unsigned)piece),
                                                           extent->range.first});
    }
    if (shelf->holdings.count > 1)
        qsort(shelf->holdings.items, shelf->holdings.count, sizeof(struct holding),
              compare_holdings);
    vector_each (holding, &shelf->holdings)
        if (!contains(&shelf->files, holding->key))
            shelf_note_wound(server, holding->key, "it is missing");
}

static bool is_named(const struct extent_server *server, uint64_t key)
{
    vector_each (task, &server->archive->tasks)
        if (task->extent == key / PIECES_MAX &&
            task->holders[key % PIECES_MAX] == server->network->self)
            return true;
    return shelf_extent_of(server, key) != NULL;
}

static bool run_remover(struct job *job, struct host *host, struct error *error)
{
    vector_each (key, &CONTAINER_OF(job, struct shelf, remover)->removing)
        if (!remove_file(host->disk, piece_name(*key).text, error))
            return false;
    return true;
}

static void remover_done(struct job *job)
{
    CONTAINER_OF(job, struct shelf, remover)->removing.count = 0;
}

static void retire_unnamed(struct extent_server *server)
{
    struct shelf *shelf = &server->shelf;
    size_t kept = 0;
    vector_each (key, &shelf->files) {
        if (is_named(server, *key))
            shelf->files.items[kept++] = *key;
        else if (!spares_keep(server, *key))
            vector_push(&shelf->removing, *key);
    }
    shelf->files.count = kept;
}

/* On the lane that files are written on, so that it cannot take a later one of the same name. */
static void tidy(struct extent_server *server)
{
    struct shelf *shelf = &server->shelf;
    struct clock *clock = &server->network->clock;
    uint64_t version = MAX(server->archive->facts.version, 1);
    if (shelf->as_of != version && clock_due(clock, shelf->look_at)) {
        shelf->as_of = version;
        shelf->look_at = clock->now + LOOK_PERIOD;
        list_holdings(server);
        retire_unnamed(server);
    }
    for (uint64_t key; (key = spares_take_expired(server));)
        vector_push(&shelf->removing, key);
    shelf->remover = (struct job){run_remover, remover_done};
    if (shelf->removing.count > 0)
        server->host->submit(server->host, LANE_EXTENTS, &shelf->remover);
}

static void report_wounds(struct extent_server *server)
{
    u64_vector *wounds = &server->shelf.wounds;
    size_t kept = 0;
    vector_each (key, wounds) {
        const struct extent_facts *extent = shelf_extent_of(server, *key);
        if (!is_unlisted(extent, *key))
            continue;
        wounds->items[kept++] = *key;
        link_send(server->to_leader,
                  MESSAGE(MSG_SURVEY, .survey = {extent->id, extent->range.first, FOUND_DAMAGE,
                                                 server->network->self}));
    }
    wounds->count = kept;
}

void shelf_advance(struct extent_server *server)
{
    struct shelf *shelf = &server->shelf;
    struct clock *clock = &server->network->clock;
    if (shelf->removing.count == 0)
        tidy(server);
    if (shelf->wounds.count > 0 && clock_every(clock, &shelf->tell_at, TELL_PERIOD))
        report_wounds(server);
}

void shelf_free(struct shelf *shelf)
{
    vector_free(&shelf->files);
    vector_free(&shelf->holdings);
    vector_free(&shelf->wounds);
    vector_free(&shelf->removing);
}
