#include "ordering/snapshot.h"

#include "base/memory.h"
#include "ordering/archive_excerpt.h"
#include "ordering/excerpt.h"

/* A name with its framing, and a row beside it. Each rule may have a trim point beyond their limit.
 */
#define NAMED_ROW_BYTES_MAX (NAME_BYTES_MAX + 33)
_Static_assert(TRIMS_BYTES_MAX + DROPS_BYTES_MAX + REGISTRY_BYTES_MAX +
                       EXTENTS_MAX * sizeof(struct extent_facts) +
                       2 * (RULES_MAX + POINTERS_MAX) * NAMED_ROW_BYTES_MAX +
                       PARTITIONS_MAX * 2 * NAMED_ROW_BYTES_MAX + 2 * MIB <=
                   FRAME_BYTES_MAX,
               "a snapshot fits in a frame, with some room for the layout and the runs");

void catalogue_snapshot(const struct catalogue *catalogue, byte_vector *out)
{
    struct layout_scratch scratch;
    struct message layout = layout_message(&catalogue->layout, &scratch);
    message_encode_sized(&layout, out);
    layout_scratch_free(&scratch);

    struct excerpt all = {0};
    for (uint32_t shard = 0; shard < catalogue->shards.count; shard++)
        excerpt_add_shard(&all, catalogue, (struct shard_offset){0, shard}, SIZE_MAX, NO_NODE);
    excerpt_add_trims(&all, catalogue, 0);
    message_encode_sized(MESSAGE(MSG_ORDERED, .ordered = excerpt_message(&all, catalogue)), out);
    excerpt_free(&all);

    struct listing listing = {0};
    listing_add_claims(&listing, &catalogue->registry);
    listing_add_bookmarks(&listing, &catalogue->registry);
    struct msg_registry registry = listing_message(&listing);
    registry.outcomes.items = catalogue->outcomes.items;
    registry.outcomes.count = catalogue->outcomes.count;
    message_encode_sized(MESSAGE(MSG_REGISTRY, .registry = registry), out);
    listing_free(&listing);

    struct archive_excerpt archive = {0};
    struct message message = archive_changes(&archive, catalogue, 0, WITH_TIMELINE);
    message_encode_sized(&message, out);
    archive_excerpt_free(&archive);
}

static bool take_layout(struct catalogue *catalogue, const struct message *message)
{
    struct layout layout = {0};
    if (!layout_from_message(&layout, message))
        return false;
    catalogue_init(catalogue, &layout);
    layout_free(&layout);
    return true;
}

static bool take_order(struct catalogue *catalogue, const struct message *message)
{
    const struct msg_ordered *all = &message->ordered;
    if (message->type != MSG_ORDERED || !ordered_is_well_formed(all, catalogue->shards.count))
        return false;
    catalogue->version = all->version;
    catalogue->tail = all->tail;
    catalogue->time = all->time;
    struct catalogue_shard *shards = catalogue->shards.items;
    vector_each (head, &all->heads)
        shards[head->shard].ordered = head->offset;
    vector_each (run, &all->runs)
        vector_push(&shards[run->shard].stragglers, *run);
    vector_each (facts, &all->segments)
        vector_push(&shards[facts->shard].segments, *facts);
    trims_import(&catalogue->trims, all);
    return true;
}

static bool take_registry(struct catalogue *catalogue, const struct message *message)
{
    const struct msg_registry *registry = &message->registry;
    if (message->type != MSG_REGISTRY)
        return false;
    vector_append(&catalogue->outcomes, registry->outcomes.items, registry->outcomes.count);
    return registry_import(&catalogue->registry, registry);
}

static bool take_archive(struct catalogue *catalogue, const struct message *message)
{
    if (message->type != MSG_ARCHIVE ||
        !archive_is_well_formed(&message->archive, &catalogue->layout))
        return false;
    archive_import(&catalogue->archive, &catalogue->trims, &message->archive);
    return true;
}

bool catalogue_restore(struct catalogue *catalogue, struct slice snapshot)
{
    static bool (*const parts[])(struct catalogue *, const struct message *) = {
        take_layout, take_order, take_registry, take_archive};
    struct catalogue restored = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < LENGTH(parts); i++) {
        struct message message;
        ok = message_decode_sized(&snapshot.data, &snapshot.size, &message) &&
             parts[i](&restored, &message);
        message_release(&message);
    }
    catalogue_free(ok ? catalogue : &restored);
    if (ok)
        *catalogue = restored;
    return ok;
}
