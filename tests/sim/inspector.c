#include "tests/sim/inspector.h"

#include <inttypes.h>

#include "extent_server/server.h"

/* A generous count of what a record takes beside its data. */
enum { FRAMING_MAX = 32 };

static const struct machine *machine_of(const struct cluster *cluster, uint32_t node)
{
    for (size_t i = 0; i < cluster->count; i++)
        if (cluster->machines[i].id == node)
            return &cluster->machines[i];
    return NULL;
}

/* Whatever reply or power has been lost, the form that the catalogue names is all there. */
static void check_pieces(const struct oracle *oracle, const struct catalogue *catalogue)
{
    vector_each (extent, &catalogue->archive.extents) {
        for (unsigned piece = 0; piece < code_pieces(extent->code); piece++) {
            const struct machine *machine = machine_of(oracle->cluster, extent->holders[piece]);
            struct piece_name name = piece_name(piece_key(extent->id, piece));
            REQUIRE(oracle->world,
                    !machine || machine->was_harmed ||
                        fake_disk_durable_size(&machine->disk, name.text) ==
                            piece_file_bytes(piece_bytes(extent->size, extent->code)),
                    "%s is not durable on node %u", name.text, extent->holders[piece]);
        }
        REQUIRE(oracle->world,
                !extent->id || code_tolerance(extent->code) + 1 >= catalogue->layout.copies,
                "an extent survives fewer failures than a shard");
    }
}

static void count_changes(struct oracle *oracle, const struct archive *archive)
{
    static const enum milestone assigned[TASK_KINDS] = {SAW_ARCHIVING, SAW_REWRITING, SAW_CODING,
                                                        SAW_REPAIRING};
    uint64_t *milestones = oracle->world->milestones;
    vector_each (task, &archive->tasks)
        milestones[assigned[task->kind]] += task->id > oracle->archive_version;
    vector_each (extent, &archive->extents) {
        if (extent->version <= oracle->archive_version)
            continue;
        milestones[SAW_EXTENT_DEAD] += extent->id == 0;
        milestones[SAW_EXTENT_SPARSE] += extent->is_sparse;
        milestones[SAW_PIECE_DAMAGED] += extent->damaged != 0;
        milestones[SAW_REED_SOLOMON] += extent->code.data > 1 && !extent->code.groups;
        milestones[SAW_LRC] += extent->code.groups > 0;
    }
}

static void check_retention(struct oracle *oracle, size_t topic, uint64_t before)
{
    struct world *world = oracle->world;
    struct limits limits = oracle->limits[topic];
    uint64_t kept = 0;
    vector_each (item, &oracle->appends) {
        const struct append *append = *item;
        uint8_t data[RECORD_SIZE_MAX];
        for (uint32_t i = 0; i < append->count; i++) {
            cutlog_record record = oracle_record(append, i, data);
            uint64_t position = append->position + i;
            if (record.topic != topic_names[topic])
                continue;
            kept += !append->position || position >= before ? record.size + FRAMING_MAX : 0;
            REQUIRE(world,
                    !limits.age || !oracle->clocks_are_checked || !append->time ||
                        position >= before ||
                        position < trim_point_for(&oracle->requested, topic) ||
                        append->time + (int64_t)limits.age <=
                            WALL_AT_START + (int64_t)(world->now + SECOND),
                    "position %" PRIu64 " expired early", position);
        }
    }
    REQUIRE(world, (limits.age || limits.bytes) && kept >= limits.bytes,
            "no rule allows a trim of topic %zu before %" PRIu64, topic, before);
    world->milestones[limits.age ? SAW_EXPIRED : SAW_SHRUNK]++;
    oracle->requested.before[topic] = before;
}

void inspect(void *context, const struct node *node)
{
    struct oracle *oracle = context;
    const struct catalogue *catalogue = ordering_catalogue(node->ordering);
    if (catalogue->version <= oracle->version)
        return;
    oracle->version = catalogue->version;
    for (size_t topic = 0; topic < TOPIC_COUNT; topic++) {
        uint64_t before = trims_first(&catalogue->trims, topic_names[topic]);
        if (before > MAX(trim_point_for(&oracle->requested, topic), 1))
            check_retention(oracle, topic, before);
    }
    if (catalogue->archive.facts.version <= oracle->archive_version)
        return;
    check_pieces(oracle, catalogue);
    count_changes(oracle, &catalogue->archive);
    oracle->archive_version = catalogue->archive.facts.version;
    oracle->archived = catalogue->archive.facts.end;
}

static size_t count_piece_files(const struct cluster *cluster)
{
    size_t count = 0;
    for (size_t i = 0; i < cluster->count; i++)
        vector_each (name, &cluster->machines[i].disk.names)
            count += !cluster->machines[i].is_retired && strncmp(name->text, "extent-", 7) == 0;
    return count;
}

static bool is_dead(const struct trims *trims, const struct extent_facts *extent)
{
    bool is_dead = true;
    for (size_t topic = 0; topic < TOPIC_COUNT; topic++)
        is_dead &= trims_count_kept(trims, topic_names[topic], extent->range) == 0;
    return is_dead;
}

bool archive_is_at_rest(const struct oracle *oracle, const struct machine *leader)
{
    const struct catalogue *catalogue = ordering_catalogue(leader->node.ordering);
    const struct archive *archive = &catalogue->archive;
    size_t pieces = 0;
    vector_each (extent, &archive->extents) {
        pieces += code_pieces(extent->code);
        if (extent->id &&
            (extent->damaged || extent->is_sparse || is_dead(&catalogue->trims, extent) ||
             !code_equals(extent->code, code_for(&catalogue->layout))))
            return false;
    }
    return archive->tasks.count == 0 && archive->facts.end >= archive->facts.wanted &&
           pieces == count_piece_files(oracle->cluster);
}
