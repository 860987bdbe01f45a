/* The cut benchmark's options, and its sweep. */
#include "cli/bench/cuts.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/sort.h"
#include "cli/command.h"
#include "cli/identity.h"
#include "cli/supervisor.h"
#include "cli/units.h"
#include "runtime/system.h"
#include "wire/address.h"

#define INTERVAL_MIN (50 * MICROSECOND)
/* The schedule counts ticks in 32 bits, and records in 44. */
#define TICKS_MAX 4e9
#define RECORDS_MAX 1e13

enum { TICKS_MIN = 10, SEGMENTS_MAX = 100000, REPORTERS_MAX = 1024, DEPTH_MAX = 4 };

enum setting { SHARDS, SERVERS, FAN_OUT, DEPTH, WRITES, INTERVAL, SETTING_COUNT };

static const struct {
    struct cuts_parameter parameter;
    uint64_t lowest, highest;
} settings[SETTING_COUNT] = {
    {{"shards", "Emulated shards", offsetof(struct cuts_setup, shards), 1}, 1, SEGMENTS_MAX},
    {{"servers", "Servers a shard", offsetof(struct cuts_setup, servers), 1},
     1,
     COPIES_MAX / 2 + 1},
    {{"fan-out", "Fan-out", offsetof(struct cuts_setup, fan_out), 1}, 1, REPORTERS_MAX},
    {{"depth", "Depth", offsetof(struct cuts_setup, depth), 1}, 0, DEPTH_MAX},
    {{"writes", "Writes a second to a shard", offsetof(struct cuts_setup, writes), 1},
     1,
     100000000},
    {{"interval", "Report interval, ms", offsetof(struct cuts_setup, interval), MILLISECOND},
     INTERVAL_MIN,
     SECOND},
};

struct request {
    struct cuts_setup setup;
    bool shapes_tree, shapes_load; /* Some option describes it. */
    enum setting swept;
    u64_vector values;
    const char *url, *init, *csv, *svg;
    bool has_baseline, json;
};

static void set(struct cuts_setup *setup, enum setting setting, uint64_t value)
{
    memcpy((char *)setup + settings[setting].parameter.offset, &value, sizeof value);
}

static uint64_t parse_setting(enum setting setting, char *text)
{
    uint64_t value, lowest = settings[setting].lowest, highest = settings[setting].highest;
    optarg = text;
    if (setting != INTERVAL)
        return number_option(settings[setting].parameter.name, lowest, highest);
    if (!parse_duration(text, &value) || value < lowest || value > highest)
        usage_error("--interval takes a duration from 0.05ms to 1s, not \"%s\"", text);
    return value;
}

static void parse_sweep(struct request *request, char *text)
{
    const char *name = strsep(&text, "=");
    request->swept = SHARDS;
    while (request->swept < SETTING_COUNT &&
           strcmp(name, settings[request->swept].parameter.name) != 0)
        request->swept++;
    if (request->values.count > 0 || request->swept == SETTING_COUNT || !text)
        usage_error("--sweep comes once, and takes NAME=VALUE,... where NAME is shards, servers, "
                    "fan-out, depth, writes or interval");
    request->shapes_tree |= request->swept < WRITES;
    while (text)
        vector_push(&request->values, parse_setting(request->swept, strsep(&text, ",")));
    request->values.count = sort_distinct(request->values.items, request->values.count);
}

static void parse_part(struct cuts_setup *setup, char *text)
{
    const char *part = strsep(&text, "/");
    if (!text || !parse_number(part, &setup->part) || !parse_number(text, &setup->parts) ||
        setup->part < 1 || setup->part > setup->parts)
        usage_error("--part takes I/N, such as 1/4 for the first of four generators");
    setup->part--;
}

static void take_option(struct request *request, int option)
{
    switch (option) {
    case 'e':
        request->shapes_tree = true;
        request->setup.emulates_servers = strcmp(optarg, "servers") == 0;
        if (!request->setup.emulates_servers && strcmp(optarg, "aggregators") != 0)
            usage_error("--emulate is aggregators or servers, not \"%s\"", optarg);
        break;
    case 's':
        request->setup.duration = seconds_option("seconds", false);
        break;
    case 'w':
        parse_sweep(request, optarg);
        break;
    case 'p':
        parse_part(&request->setup, optarg);
        break;
    case 'b':
        request->has_baseline = true;
        break;
    case 'c':
        request->csv = optarg;
        break;
    case 'g':
        request->svg = optarg;
        break;
    case 'i':
        request->init = optarg;
        break;
    case OPTION_URL:
        request->url = optarg;
        break;
    case OPTION_JSON:
        request->json = true;
        break;
    default:
        *(option < WRITES ? &request->shapes_tree : &request->shapes_load) = true;
        set(&request->setup, option, parse_setting(option, optarg));
    }
}

static void parse_request(int argc, char **argv, struct request *request)
{
    static const struct option options[] = {{"shards", required_argument, NULL, SHARDS},
                                            {"servers", required_argument, NULL, SERVERS},
                                            {"fan-out", required_argument, NULL, FAN_OUT},
                                            {"depth", required_argument, NULL, DEPTH},
                                            {"writes", required_argument, NULL, WRITES},
                                            {"interval", required_argument, NULL, INTERVAL},
                                            {"emulate", required_argument, NULL, 'e'},
                                            {"seconds", required_argument, NULL, 's'},
                                            {"sweep", required_argument, NULL, 'w'},
                                            {"baseline", no_argument, NULL, 'b'},
                                            {"csv", required_argument, NULL, 'c'},
                                            {"svg", required_argument, NULL, 'g'},
                                            {"init", required_argument, NULL, 'i'},
                                            {"part", required_argument, NULL, 'p'},
                                            {"url", required_argument, NULL, OPTION_URL},
                                            {"json", no_argument, NULL, OPTION_JSON},
                                            HELP_OPTION,
                                            {0}};
    for (int option; (option = next_option(argc, argv, options, NULL)) != -1;)
        take_option(request, option);
    expect_no_more_operands(argc, argv);
    if (request->init && (!request->url || request->values.count > 0 || request->shapes_load))
        usage_error(
            "--init needs --url, and leaves --writes, --interval and --sweep to the generators");
    if (request->url && !request->init && (request->shapes_tree || request->has_baseline))
        usage_error("with --url the tree is the one that --init made, and there is no baseline");
    if (request->setup.parts > 1 && (!request->url || request->init))
        usage_error("--part is for generators that drive one ordering layer, with --url");
}

static void check_setup(const struct cuts_setup *setup)
{
    double ticks = (double)(setup->warm_up + setup->duration) / (double)setup->interval;
    double seconds = (double)(setup->warm_up + setup->duration) / SECOND;
    if (setup->depth == 0 && !setup->emulates_servers)
        usage_error("a --depth of 0 has no aggregators: it needs --emulate servers");
    if (setup->shards * setup->servers > SEGMENTS_MAX)
        usage_error("at most %d servers can be emulated", SEGMENTS_MAX);
    if (cuts_reporters(setup) > REPORTERS_MAX)
        usage_error("%" PRIu64 " emulated nodes would each have a connection, and the limit is %d: "
                    "lower --%s",
                    cuts_reporters(setup), REPORTERS_MAX,
                    setup->emulates_servers ? "shards" : "fan-out");
    if (cuts_real_nodes(setup) > LOCAL_NODES_MAX)
        usage_error("that tree has %" PRIu64 " real nodes, and the limit is %d",
                    cuts_real_nodes(setup), LOCAL_NODES_MAX);
    if (setup->duration < TICKS_MIN * setup->interval)
        usage_error("--seconds must be at least %d intervals", TICKS_MIN);
    if (ticks > TICKS_MAX || seconds * (double)(setup->writes * setup->shards) > RECORDS_MAX)
        usage_error("that is too many writes for one run: lower --seconds");
}

static cuts_points plan_points(const struct request *request)
{
    cuts_points points = {0};
    for (size_t i = 0; i < MAX(request->values.count, 1); i++) {
        struct cuts_point point = {request->setup};
        if (request->values.count > 0)
            set(&point.setup, request->swept, request->values.items[i]);
        check_setup(&point.setup);
        vector_push(&points, point);
        point.is_sequencer = true;
        if (request->has_baseline)
            vector_push(&points, point);
    }
    return points;
}

static int init_nodes(const struct request *request)
{
    struct config config;
    struct error error;
    size_t count = 0, wanted = cuts_real_nodes(&request->setup);
    char *list = copy_string(request->url);
    cuts_layout(&request->setup, &config.layout);
    for (char *rest = list; rest; count++) {
        struct addrinfo *resolved = address_resolve(strsep(&rest, ","), 0, &error);
        if (!resolved)
            usage_error("%s", error.message);
        if (count < wanted)
            layout_place_node(&config.layout, (uint32_t)count, address_format(resolved),
                              format_string("%s/node-%zu", request->init, count));
        freeaddrinfo(resolved);
    }
    if (count != wanted)
        usage_error("that tree has %zu real nodes, so --url needs as many addresses", wanted);
    vector_each (node, &config.layout.nodes)
        for (const struct layout_node *other = config.layout.nodes.items;
             *node->address && other < node; other++)
            if (strcmp(node->address, other->address) == 0)
                usage_error("--url has %s twice", node->address);
    bool ok = identity_create_cluster(&config, &error) || refuse("%s", error.message);
    for (size_t i = 0; ok && i < wanted; i++)
        printf("For %s: cutlog serve --data %s\n", config.layout.nodes.items[i].address,
               config.layout.nodes.items[i].directory);
    layout_free(&config.layout);
    free(list);
    return finish_output(ok ? EXIT_DONE : EXIT_FAILED);
}

/* Before the runs, so that a wrong path does not waste them. */
static FILE *open_output(const char *path)
{
    FILE *file = path ? fopen(path, "we") : NULL;
    if (path && !file)
        exit(failure("cannot write %s: %s", path, strerror(errno)));
    return file;
}

static bool close_output(FILE *file, const char *path)
{
    return !file || (ferror(file) | fclose(file)) == 0 || refuse("cannot write %s", path);
}

/* A sweep goes on past a point that fails, which may be the one that it looks for. */
static bool measure(const struct request *request, cuts_points *points)
{
    bool ok = true;
    vector_each (point, points) {
        if (!(point->is_sequencer ? cuts_run_sequencer(point)
              : request->url      ? cuts_run_against(point, request->url)
                                  : cuts_run_locally(point))) {
            points->count = (size_t)(point - points->items);
            return refuse("interrupted");
        }
        if (point->setup.shards > 0) /* Otherwise no ordering layer was found to say what it is. */
            cuts_print(point, request->json);
        if (point->error.code)
            ok = refuse("%s", point->error.message);
    }
    return ok;
}

static int run(int argc, char **argv)
{
    static struct request request = {.setup = {.shards = 7000,
                                               .servers = 2,
                                               .fan_out = 4,
                                               .depth = 1,
                                               .interval = MILLISECOND / 2,
                                               .writes = 15000,
                                               .warm_up = SECOND,
                                               .duration = 30 * SECOND,
                                               .parts = 1}};
    parse_request(argc, argv, &request);
    request.setup.warm_up = MIN(request.setup.warm_up, request.setup.duration);
    static cuts_points points;
    points = plan_points(&request);
    if (request.init)
        return init_nodes(&request);

    FILE *csv = open_output(request.csv), *svg = open_output(request.svg);
    supervisor_take_signals();
    system_raise_file_limit();
    system_keep_heap_warm();
    bool ok = measure(&request, &points);
    if (csv)
        cuts_write_csv(csv, &points);
    if (svg)
        cuts_write_svg(svg, &points, &settings[request.swept].parameter);
    ok &= close_output(csv, request.csv);
    ok &= close_output(svg, request.svg);
    return finish_output(ok ? EXIT_DONE : EXIT_FAILED);
}

const struct command bench_cuts_command = {
    "bench cuts", "Measure the ordering layer under emulated shards",
    "Usage: cutlog bench cuts [OPTION]...\n"
    "\n"
    "Starts three syncing acceptors and a tree of aggregators under $TMPDIR, and reports counts\n"
    "to them from emulated nodes. It checks every position that comes back, and times each count\n"
    "from when it was due. No records are stored, so the writes a second are emulated.\n"
    "\n"
    "  --emulate PART     aggregators: the tree's leaves (default); or servers, below a real tree\n"
    "  --shards N         (default: 7000)\n"
    "  --servers N        In each shard, all of which must report a count (default: 2)\n"
    "  --fan-out N        Children of the root, and of each aggregator above a leaf (default: 4)\n"
    "  --depth N          Levels of aggregators below the root (default: 1)\n"
    "  --interval TIME    Between a node's reports (default: 0.5ms)\n"
    "  --writes N         A second, to each shard (default: 15000)\n"
    "  --seconds S        For each point, after a warm-up of up to 1 s (default: 30)\n"
    "  --sweep NAME=V,... A point for each value of one of the six settings above\n"
    "  --baseline         Offer each point's writes to a Corfu-style sequencer too\n"
    "  --json             Print shards, cuts_per_s, p50_us, p99_us and the rest for each point\n"
    "  --csv FILE         Write the same as a table,\n"
    "  --svg FILE         and as a plot\n"
    "\n"
    "On several hosts:\n"
    "  --init DIR         Only make the real nodes' directories, for the addresses in --url\n"
    "  --url HOST:PORT,.. Drive those nodes, once `cutlog serve` runs each\n"
    "  --part I/N         As generator I of N\n"
    "\n"
    "Examples:\n"
    "  cutlog bench cuts --shards 7000 --seconds 10\n"
    "  cutlog bench cuts --sweep shards=100,1000,10000 --baseline --seconds 5 --svg cuts.svg\n"
    "  cutlog bench cuts --emulate servers --shards 32 --fan-out 2 --seconds 5 --json\n",
    run};
