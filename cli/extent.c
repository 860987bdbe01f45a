/* `cutlog extent list`. */
#include <inttypes.h>

#include "cli/cluster.h"
#include "cli/units.h"

static bool is_missing(const cutlog_extent *extent, int piece)
{
    return extent->missing & 1U << piece;
}

static json_t *extent_as_json(const cutlog_extent *extent)
{
    json_t *nodes = json_array(), *missing = json_array();
    for (int piece = 0; piece < extent->piece_count; piece++) {
        json_array_append_new(nodes, json_integer(extent->nodes[piece]));
        if (is_missing(extent, piece))
            json_array_append_new(missing, json_integer(piece));
    }
    return json_pack("{sI sI sI sI sI ss so so}", "extent", (json_int_t)extent->id, "first",
                     (json_int_t)extent->positions.first, "last",
                     (json_int_t)extent->positions.end - 1, "bytes", (json_int_t)extent->bytes,
                     "disk_bytes", (json_int_t)extent->disk_bytes, "code", extent->code, "nodes",
                     nodes, "missing", missing);
}

#define EXTENT_COLUMNS " %-25s %-11s %-11s %-12s "

static void print_row(const cutlog_extent *extent)
{
    char positions[64];
    snprintf(positions, sizeof positions, "%" PRIu64 " to %" PRIu64, extent->positions.first,
             extent->positions.end - 1);
    printf("%-10" PRIu64 EXTENT_COLUMNS, extent->id, positions, format_bytes(extent->bytes).text,
           format_bytes(extent->disk_bytes).text, extent->code);
    for (int piece = 0; piece < extent->piece_count; piece++)
        printf(is_missing(extent, piece) ? "%s(%d)" : "%s%d", piece ? "," : "",
               extent->nodes[piece]);
    putchar('\n');
}

static bool list(const struct cluster *cluster)
{
    cutlog_extent *extents;
    size_t count;
    if (!succeeded(cutlog_extents(cluster->log, &extents, &count)))
        return false;
    if (!cluster->flags.json)
        printf("%-10s" EXTENT_COLUMNS "NODES\n", "EXTENT", "POSITIONS", "SIZE", "ON DISK", "CODE");
    for (size_t i = 0; i < count; i++) {
        if (cluster->flags.json)
            print_json(extent_as_json(&extents[i]));
        else
            print_row(&extents[i]);
    }
    free(extents);
    return true;
}

static int run_list(int argc, char **argv)
{
    struct cluster cluster = {.flags = parse_client_flags(argc, argv)};
    expect_no_more_operands(argc, argv);
    return cluster_close(&cluster, cluster_open(&cluster) && list(&cluster));
}

const struct command extent_list_command = {
    "extent list", "Show the archive's extents, and where their pieces are",
    "Usage: cutlog extent list [OPTION]...\n"
    "\n"
    "NODES has the holder of each piece in turn: a copy, or a fragment of the code. Piece N, from\n"
    "0, is the file extent-ID-N in its node's directory. Parentheses mark a piece that is "
    "damaged,\n"
    "or whose node is down.\n"
    "\n"
    "  --json               Print extent, first, last, bytes, disk_bytes, code, nodes, and the\n"
    "                       numbers of the pieces that are missing\n" CLIENT_HELP "\n"
    "Example:\n"
    "  cutlog extent list\n",
    run_list};
