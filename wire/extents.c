#include "wire/extents.h"

void tally_sum(struct topic_tally *sum, const struct topic_tally *part)
{
    if (sum->records == 0 || part->range.first < sum->range.first) {
        sum->range.first = part->range.first;
        sum->oldest = part->oldest;
    }
    sum->range.end = MAX(sum->range.end, part->range.end);
    sum->newest = MAX(sum->newest, part->newest);
    sum->records += part->records;
    sum->bytes += part->bytes;
}

bool code_is_valid(struct code code)
{
    return code.groups ? code_equals(code, LRC_12_2_2)
                       : code.data >= 1 && code.data <= DATA_PIECES_MAX &&
                             code.parity <= PARITY_PIECES_MAX && code_pieces(code) <= PIECES_MAX;
}

/* Neither count goes beyond PIECES_MAX. */
static void count_stores(const struct layout *layout, uint32_t *nodes, uint32_t *domains)
{
    const char *seen[PIECES_MAX];
    *nodes = *domains = 0;
    for (uint32_t node = 0; node < layout->nodes.count && *domains < PIECES_MAX; node++) {
        if (!layout_can_store(layout, node))
            continue;
        const char *domain = layout->nodes.items[node].domain;
        bool is_new = true;
        for (uint32_t i = 0; *domain && i < *domains; i++)
            is_new &= strcmp(seen[i], domain) != 0;
        if (is_new)
            seen[(*domains)++] = domain;
        *nodes += *nodes < PIECES_MAX;
    }
}

/* Beyond three data fragments for each parity, little is saved and repairs read ever more. */
struct code code_for(const struct layout *layout)
{
    uint32_t nodes, domains, parity = 2 * layout->failures;
    count_stores(layout, &nodes, &domains);
    if (parity == 0 || domains < parity + 2)
        return code_of_copies(MAX(MIN(nodes, parity + 1), 1));
    if (domains == PIECES_MAX && parity <= code_tolerance(LRC_12_2_2))
        return LRC_12_2_2;
    return (struct code){(uint8_t)MIN(domains - parity, 3 * parity), (uint8_t)parity};
}

uint32_t extent_missing(const struct extent_facts *extent, const struct layout *layout)
{
    uint32_t missing = extent->damaged;
    for (unsigned piece = 0; piece < code_pieces(extent->code); piece++)
        if (layout_node(layout, extent->holders[piece])->health == HEALTH_DOWN)
            missing |= 1U << piece;
    return missing;
}

int extent_piece_on(const struct extent_facts *extent, uint32_t node)
{
    for (unsigned piece = 0; piece < code_pieces(extent->code); piece++)
        if (extent->holders[piece] == node)
            return (int)piece;
    return -1;
}

static bool is_placed(struct code code, const uint16_t *holders, const struct layout *layout)
{
    bool ok = code_is_valid(code);
    for (unsigned piece = 0; ok && piece < code_pieces(code); piece++)
        ok = holders[piece] < layout->nodes.count;
    return ok;
}

bool archive_is_well_formed(const struct msg_archive *archive, const struct layout *layout)
{
    bool ok = archive->facts.count == 1 &&
              archive->summary.count == ((archive->parts & WITH_SUMMARY) != 0) &&
              archive->names.count ==
                  1 + archive->drops.count + 2 * archive->pointers.count + archive->rules.count;
    vector_each (extent, &archive->extents)
        ok &= extent->id ? is_placed(extent->code, extent->holders, layout)
                         : code_pieces(extent->code) == 0;
    vector_each (task, &archive->tasks)
        ok &= is_placed(task->code, task->holders, layout) && task->kind < TASK_KINDS &&
              task->piece < code_pieces(task->code);
    return ok;
}
