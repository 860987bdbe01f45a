/* Opens and seals. To seal a segment is to forget it: no later cut can then add to it. */
#include "base/memory.h"
#include "ordering/commands.h"

/* A report counts a shard's segments in 16 bits, and lists sealed ones for a moment too. */
enum { SEGMENTS_IN_A_SHARD_MAX = 16384 };

struct segment_facts *catalogue_find_segment(const struct catalogue *catalogue, uint32_t shard,
                                             uint64_t id)
{
    if (shard >= catalogue->shards.count)
        return NULL;
    vector_each (segment, &catalogue->shards.items[shard].segments)
        if (segment->id == id)
            return segment;
    return NULL;
}

static void seal(struct catalogue *catalogue, const struct segment_facts *segment)
{
    struct catalogue_shard *shard = &catalogue->shards.items[segment->shard];
    size_t at = (size_t)(segment - shard->segments.items);
    vector_remove(&shard->segments, at);
}

bool apply_seal(struct catalogue *catalogue, uint64_t slot, const struct msg_seal *command,
                struct error *error)
{
    const struct segment_facts *segment =
        catalogue_find_segment(catalogue, command->shard, command->segment);
    if (!segment)
        return FAIL(error, ERROR_INVALID, "the segment is not open");
    seal(catalogue, segment);
    catalogue->version = slot;
    return true;
}

void seal_claim(struct catalogue *catalogue, uint64_t slot, uint64_t claim)
{
    vector_each (shard, &catalogue->shards) {
        for (size_t at = shard->segments.count; at-- > 0;) {
            if (shard->segments.items[at].claim == claim) {
                seal(catalogue, &shard->segments.items[at]);
                catalogue->version = slot;
            }
        }
    }
}

static bool may_write(const struct layout *layout, uint32_t shard, uint32_t writer)
{
    return layout_column(layout, shard, writer) >= 0 && layout_is_writable(layout, shard) &&
           layout_node(layout, writer)->health == HEALTH_UP;
}

void seal_unwritable(struct catalogue *catalogue)
{
    vector_each (shard, &catalogue->shards) {
        for (size_t at = shard->segments.count; at-- > 0;) {
            const struct segment_facts *segment = &shard->segments.items[at];
            if (!may_write(&catalogue->layout, segment->shard, segment->writer))
                seal(catalogue, segment);
        }
    }
}

bool apply_open(struct catalogue *catalogue, uint64_t slot, const struct msg_open *open,
                struct error *error)
{
    bool is_private = *open->claim != '\0';
    if (is_private && open->epoch == 0)
        return FAIL(error, ERROR_CONFLICT, "no claim has the epoch 0");
    if (is_private && !claim_stands(&catalogue->registry, open->claim, open->epoch, error))
        return false;
    if (!may_write(&catalogue->layout, open->shard, open->writer))
        return FAIL(error, ERROR_UNAVAILABLE, "the node may not write to that shard now");

    struct catalogue_shard *shard = &catalogue->shards.items[open->shard];
    vector_each (segment, &shard->segments)
        if (segment->writer == open->writer &&
            (is_private ? segment->nonce == open->nonce : !segment->claim))
            return FAIL(error, ERROR_UNAVAILABLE, "the segment is open already");
    if (is_private && shard->segments.count >= SEGMENTS_IN_A_SHARD_MAX)
        return FAIL(error, ERROR_INVALID, "a shard takes appends under at most %d claims",
                    SEGMENTS_IN_A_SHARD_MAX);

    struct segment_facts facts = {.id = slot,
                                  .nonce = open->nonce,
                                  .claim = is_private ? claim_key(open->claim) : 0,
                                  .shard = open->shard,
                                  .writer = (uint16_t)open->writer};
    if (is_private)
        seal_claim(catalogue, slot, facts.claim);

    size_t at = vector_search(&shard->segments, other, other->writer <= open->writer);
    vector_insert(&shard->segments, at, facts);
    catalogue->version = slot;
    return true;
}
