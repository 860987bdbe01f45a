#include "cli/listing.h"

#include <ctype.h>
#include <inttypes.h>

#include "cli/units.h"

static uint32_t number_at(const struct layout *layout, uint32_t shard, uint32_t column)
{
    return layout_node(layout, layout_server(layout, shard, column))->number;
}

uint32_t shard_copies(const struct layout *layout, uint32_t shard)
{
    const struct layout_shard *facts = layout_shard(layout, shard);
    uint32_t copies = 0;
    for (uint32_t column = 0; column < layout->copies; column++) {
        const struct node_facts *server = layout_node(layout, facts->servers[column]);
        copies += server->standing < NODE_LOST && server->health != HEALTH_DOWN &&
                  (facts->state == SHARD_OPEN || (facts->whole & 1U << column));
    }
    return copies;
}

struct server_list list_servers(const struct layout *layout, uint32_t shard)
{
    struct server_list list = {""};
    for (uint32_t column = 0, length = 0; column < layout->copies; column++)
        length += (uint32_t)snprintf(list.text + length, sizeof list.text - length, "%s%u",
                                     column ? "," : "", number_at(layout, shard, column));
    return list;
}

static const char *state_name(const struct layout_shard *facts)
{
    return facts->state == SHARD_OPEN ? "open" : "closed";
}

static uint64_t last_position(const struct layout_shard *facts)
{
    return facts->end.position - 1;
}

static json_t *copying_as_json(const struct layout *layout, uint32_t shard)
{
    const struct layout_shard *facts = layout_shard(layout, shard);
    if (facts->joiner == NO_NODE)
        return NULL;
    return json_pack("{si si}", "to", layout_node(layout, facts->joiner)->number, "replacing",
                     number_at(layout, shard, facts->leaver));
}

json_t *shard_as_json(const struct layout *layout, uint32_t shard)
{
    const struct layout_shard *facts = layout_shard(layout, shard);
    json_t *servers = json_array();
    for (uint32_t column = 0; column < layout->copies; column++)
        json_array_append_new(servers, json_integer(number_at(layout, shard, column)));
    json_t *last =
        facts->state == SHARD_OPEN ? NULL : json_integer((json_int_t)last_position(facts));
    json_t *aggregator = facts->aggregator == NO_NODE
                             ? NULL
                             : json_integer(layout_node(layout, facts->aggregator)->number);
    return json_pack("{si ss sI so? so so? si so?}", "shard", facts->number, "state",
                     state_name(facts), "first", (json_int_t)facts->first, "last", last, "servers",
                     servers, "aggregator", aggregator, "copies", shard_copies(layout, shard),
                     "copying", copying_as_json(layout, shard));
}

json_t *shards_as_json(const struct layout *layout)
{
    json_t *shards = json_array();
    for (uint32_t shard = 0; shard < layout->shards.count; shard++)
        if (layout_shard(layout, shard)->state != SHARD_RELEASED)
            json_array_append_new(shards, shard_as_json(layout, shard));
    return shards;
}

#define SHARD_COLUMNS " %-7s %-25s %-14s %s"

static void print_shard_row(const struct layout *layout, uint32_t shard)
{
    const struct layout_shard *facts = layout_shard(layout, shard);
    char positions[64], copies[32];
    if (facts->state == SHARD_OPEN)
        snprintf(positions, sizeof positions, "from %" PRIu64, facts->first);
    else
        snprintf(positions, sizeof positions, "%" PRIu64 " to %" PRIu64, facts->first,
                 last_position(facts));
    snprintf(copies, sizeof copies, "%u of %u", shard_copies(layout, shard), layout->copies);
    printf("%-5u" SHARD_COLUMNS, facts->number, state_name(facts), positions,
           list_servers(layout, shard).text, copies);
    if (facts->joiner != NO_NODE)
        printf(", copying to node %u", layout_node(layout, facts->joiner)->number);
    putchar('\n');
}

void print_shard_table(const struct layout *layout)
{
    printf("%-5s" SHARD_COLUMNS "\n", "SHARD", "STATE", "POSITIONS", "SERVERS", "COPIES");
    for (uint32_t shard = 0; shard < layout->shards.count; shard++)
        if (layout_shard(layout, shard)->state != SHARD_RELEASED)
            print_shard_row(layout, shard);
}

/* It may have moved since the tail was asked for. */
static uint64_t lag_of(const cutlog_bookmark *bookmark, uint64_t tail)
{
    return bookmark->position > tail ? 0 : tail + 1 - bookmark->position;
}

static const char *kind_of(const cutlog_bookmark *bookmark)
{
    return bookmark->is_consumer ? "consumer" : "hold";
}

json_t *bookmark_as_json(const cutlog_bookmark *bookmark, uint64_t tail)
{
    return json_pack("{ss ss ss? sI sI sb sb}", "name", bookmark->name, "kind", kind_of(bookmark),
                     "topic", bookmark->topic, "position", (json_int_t)bookmark->position, "lag",
                     (json_int_t)lag_of(bookmark, tail), "active", bookmark->is_active, "holds",
                     bookmark->holds);
}

static const char *yes_or_no(bool value)
{
    return value ? "yes" : "no";
}

struct printable printable(const char *name)
{
    struct printable copy;
    snprintf(copy.text, sizeof copy.text, "%s", name);
    for (char *at = copy.text; *at; at++)
        *at = (char)(iscntrl((unsigned char)*at) ? '?' : *at);
    return copy;
}

void print_bookmark_table(const cutlog_bookmark *bookmarks, size_t count, uint64_t tail)
{
    printf("%-20s %-9s %-12s %-12s %-7s %-6s %s\n", "NAME", "KIND", "POSITION", "LAG", "ACTIVE",
           "HOLDS", "TOPIC");
    for (const cutlog_bookmark *each = bookmarks; each < bookmarks + count; each++)
        printf("%-20s %-9s %-12" PRIu64 " %-12" PRIu64 " %-7s %-6s %s\n",
               printable(each->name).text, kind_of(each), each->position, lag_of(each, tail),
               each->is_consumer ? yes_or_no(each->is_active) : "-", yes_or_no(each->holds),
               printable(each->topic ? each->topic : "(all)").text);
}

json_t *archive_as_json(const cutlog_archive_state *archive)
{
    return json_pack("{sI sI sI sI sI sI sI sI}", "position", (json_int_t)archive->position, "lag",
                     (json_int_t)archive->lag, "records_ever", (json_int_t)archive->records_ever,
                     "extents", (json_int_t)archive->extents, "bytes", (json_int_t)archive->bytes,
                     "disk_bytes", (json_int_t)archive->disk_bytes, "uncoded",
                     (json_int_t)archive->uncoded, "degraded", (json_int_t)archive->degraded);
}

void print_archive_line(const cutlog_archive_state *archive)
{
    printf("archive %" PRIu64 " extent%s", archive->extents, archive->extents == 1 ? "" : "s");
    if (archive->extents)
        printf(" up to position %" PRIu64 ", %s of records in %s of disk", archive->position - 1,
               format_bytes(archive->bytes).text, format_bytes(archive->disk_bytes).text);
    printf("; lag %" PRIu64, archive->lag);
    if (archive->uncoded)
        printf("; %" PRIu64 " to be coded", archive->uncoded);
    if (archive->degraded)
        printf("; %" PRIu64 " short of pieces", archive->degraded);
    putchar('\n');
}

void print_partitions_line(const struct layout *layout)
{
    unsigned counts[TABLE_COUNT] = {0}, moving = 0, unserved = 0;
    if (layout->map.partitions.count == 0)
        return;
    vector_each (facts, &layout->map.partitions) {
        counts[facts->table]++;
        moving += facts->target != NO_NODE;
        unserved +=
            facts->owner == NO_NODE || layout_node(layout, facts->owner)->health == HEALTH_DOWN;
    }
    const char *before = "tables  ";
    for (uint32_t table = 0; table < TABLE_COUNT; table++) {
        if (counts[table] == 0)
            continue;
        printf("%s%s in %u partition%s", before, table_facts[table].name, counts[table],
               counts[table] == 1 ? "" : "s");
        before = ", ";
    }
    if (moving)
        printf("; %u moving", moving);
    if (unserved)
        printf("; %u with no owner up", unserved);
    putchar('\n');
}
