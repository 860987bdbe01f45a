/* Reads and checks a configuration file. */
#include <confuse.h>
#include <libgen.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/memory.h"
#include "cli/config.h"
#include "cli/config_source.h"
#include "cli/units.h"
#include "reconfig/placement.h"
#include "wire/address.h"
#include "wire/names.h"

/* libconfuse's callbacks take no context. */
static struct {
    const char *path;
    struct error *error;
    VECTOR(const cfg_opt_t *) given;
} reading;

__attribute__((format(printf, 2, 0))) static void report(int line, const char *format,
                                                         va_list arguments)
{
    char text[sizeof reading.error->message];
    vsnprintf(text, sizeof text, format, arguments);
    error_set(reading.error, ERROR_INVALID, "%s:%d: %s", reading.path, MAX(line, 1), text);
}

__attribute__((format(printf, 2, 3))) static bool wrong(int line, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report(line, format, arguments);
    va_end(arguments);
    return false;
}

__attribute__((format(printf, 2, 0))) static void on_syntax_error(cfg_t *place, const char *format,
                                                                  va_list arguments)
{
    report(place->line, format, arguments);
}

/* A value, with the line that it is on. */
struct setting {
    int line;
    char text[];
};

static int keep_setting(cfg_t *place, cfg_opt_t *option, const char *text, void *result)
{
    vector_each (earlier, &reading.given) {
        if (*earlier == option && !(option->flags & CFGF_LIST)) {
            cfg_error(place, "%s is set twice", option->name);
            return -1;
        }
    }
    vector_push(&reading.given, option);
    size_t size = strlen(text) + 1;
    struct setting *setting = reallocate(NULL, sizeof *setting + size);
    setting->line = place->line;
    memcpy(setting->text, text, size);
    *(void **)result = setting;
    return 0;
}

#define SETTING(name) CFG_PTR_CB(name, NULL, CFGF_NODEFAULT, keep_setting, free)
#define SETTINGS(name) CFG_PTR_LIST_CB(name, NULL, CFGF_NODEFAULT, keep_setting, free)

static const struct setting *setting_of(cfg_t *section, const char *name, unsigned index)
{
    return index < cfg_size(section, name) ? cfg_getnptr(section, name, index) : NULL;
}

static bool check_number(cfg_t *section, size_t expected)
{
    uint64_t number;
    return (parse_number(cfg_title(section), &number) && number == expected) ||
           wrong(section->line, "expected %s %zu here, not %s: number them in order from 0",
                 section->name, expected, cfg_title(section));
}

static bool read_roles(cfg_t *node, uint32_t *roles)
{
    *roles = cfg_getopt(node, "roles")->flags & CFGF_MODIFIED ? 0 : ROLE_STORAGE | ROLE_ORDERING;
    const struct setting *role;
    struct error error;
    for (unsigned i = 0; (role = setting_of(node, "roles", i)); i++)
        if (!parse_role(role->text, roles, &error))
            return wrong(role->line, "%s", error.message);
    return *roles || wrong(node->line, "a node needs at least one role");
}

/* Takes `name` as relative to the file. The result is to be freed. */
static char *beside_file(const char *path, const char *name)
{
    char *absolute = realpath(path, NULL);
    char *joined = format_string("%s/%s", absolute ? dirname(absolute) : ".", name);
    free(absolute);
    return joined;
}

char *config_default_directory(const char *path, uint32_t number)
{
    char name[32];
    snprintf(name, sizeof name, "node-%u", number);
    return beside_file(path, name);
}

static char *read_directory(const struct setting *data, uint32_t number)
{
    if (!data)
        return config_default_directory(reading.path, number);
    if (data->text[0] == '~')
        return cfg_tilde_expand(data->text);
    return data->text[0] == '/' ? copy_string(data->text) : beside_file(reading.path, data->text);
}

static bool is_unique(const struct layout *layout, int line)
{
    const struct layout_node *last = &vector_last(&layout->nodes);
    for (const struct layout_node *node = layout->nodes.items; node < last; node++)
        if (strcmp(node->address, last->address) == 0 ||
            strcmp(node->directory, last->directory) == 0)
            return wrong(line, "node %td has the same address or data directory",
                         node - layout->nodes.items);
    return true;
}

static bool read_node(cfg_t *node, struct layout *layout)
{
    uint32_t roles;
    const struct setting *address = setting_of(node, "address", 0),
                         *domain = setting_of(node, "domain", 0);
    if (!check_number(node, layout->nodes.count) || !read_roles(node, &roles))
        return false;
    if (!address)
        return wrong(node->line, "node %zu has no address", layout->nodes.count);
    struct error error;
    if (domain && !name_is_valid("domain", domain->text, &error))
        return wrong(domain->line, "%s", error.message);
    char *numeric = parse_node_address(address->text, &error);
    if (!numeric)
        return wrong(address->line, "%s", error.message);
    char *directory = read_directory(setting_of(node, "data", 0), (uint32_t)layout->nodes.count);
    layout_add_node(layout, numeric, directory, domain ? domain->text : "", roles);
    free(numeric);
    free(directory);
    uint32_t voters[VOTERS_MAX + 1];
    if (layout_voters(layout, voters) > VOTERS_MAX)
        return wrong(node->line, "at most %d nodes can have the ordering role", VOTERS_MAX);
    if (layout->nodes.count > NODES_MAX)
        return wrong(node->line, "a cluster has at most %d nodes", NODES_MAX);
    return is_unique(layout, address->line);
}

/* An absent setting leaves `node` as it is. */
static bool read_reference(const struct setting *setting, const struct layout *layout,
                           enum role role, uint32_t *node)
{
    uint64_t number;
    if (!setting)
        return true;
    if (!parse_number(setting->text, &number) || number >= layout->nodes.count)
        return wrong(setting->line, "there is no node %s", setting->text);
    if (!(layout->nodes.items[number].facts.roles & role))
        return wrong(setting->line, "node %s does not have the %s role", setting->text,
                     role_names[__builtin_ctz(role)]);
    *node = (uint32_t)number;
    return true;
}

static bool read_parents(cfg_t *file, struct layout *layout)
{
    struct layout_node *nodes = layout->nodes.items;
    for (uint32_t i = 0; i < layout->nodes.count; i++) {
        const struct setting *parent = setting_of(cfg_getnsec(file, "node", i), "parent", 0);
        if (!parent)
            continue;
        if (!(nodes[i].facts.roles & ROLE_AGGREGATOR))
            return wrong(parent->line, "only an aggregator has a parent");
        if (!read_reference(parent, layout, ROLE_AGGREGATOR, &nodes[i].facts.parent))
            return false;
        for (uint32_t above = nodes[i].facts.parent; above != NO_NODE;
             above = nodes[above].facts.parent)
            if (above == i)
                return wrong(parent->line, "the aggregators form a loop");
    }
    return true;
}

/* The most of these servers that are in one fault domain. */
static uint32_t crowding(const struct layout *layout, const uint32_t *servers)
{
    uint32_t most = 1;
    for (uint32_t i = 0; i < layout->copies; i++) {
        const char *domain = layout->nodes.items[servers[i]].domain;
        uint32_t count = 0;
        for (uint32_t j = 0; *domain && j < layout->copies; j++)
            count += strcmp(domain, layout->nodes.items[servers[j]].domain) == 0;
        most = MAX(most, count);
    }
    return most;
}

static bool is_spread(const struct layout *layout, const uint32_t *servers, int line)
{
    uint32_t best[COPIES_MAX], most = crowding(layout, servers);
    return most == 1 || !placement_choose(layout, NULL, best) || most <= crowding(layout, best) ||
           wrong(line, "%u of the shard's servers share a fault domain, though they need not",
                 most);
}

static bool read_shard(cfg_t *section, struct layout *layout)
{
    uint32_t servers[COPIES_MAX] = {0};
    if (!check_number(section, layout->shards.count))
        return false;
    if (cfg_size(section, "servers") != layout->copies)
        return wrong(section->line,
                     "with failures = %u and policy = %s, a shard has %u servers, not %u",
                     layout->failures, policy_name(layout->policy), layout->copies,
                     cfg_size(section, "servers"));
    for (uint32_t column = 0; column < layout->copies; column++) {
        const struct setting *server = setting_of(section, "servers", column);
        if (!read_reference(server, layout, ROLE_STORAGE, &servers[column]))
            return false;
        for (uint32_t earlier = 0; earlier < column; earlier++)
            if (servers[earlier] == servers[column])
                return wrong(server->line, "node %s is listed twice", server->text);
    }
    return is_spread(layout, servers, section->line) &&
           read_reference(setting_of(section, "aggregator", 0), layout, ROLE_AGGREGATOR,
                          &layout_add_shard(layout, servers)->aggregator);
}

static bool read_redundancy(cfg_t *file, struct layout *layout)
{
    const struct setting *policy = setting_of(file, "policy", 0),
                         *failures = setting_of(file, "failures", 0);
    uint64_t f = layout->nodes.count > 1;
    int line = failures ? failures->line : cfg_getnsec(file, "node", 0)->line;
    if (policy && !parse_policy(policy->text, &layout->policy))
        return wrong(policy->line, "the policy is mask, finalize or replace, not \"%s\"",
                     policy->text);
    if (failures && (!parse_number(failures->text, &f) || f > COPIES_MAX / 2))
        return wrong(line, "failures is a number from 0 to %d, not \"%s\"", COPIES_MAX / 2,
                     failures->text);
    layout->failures = (uint32_t)f;
    layout->copies = policy_copies(layout->policy, layout->failures);

    uint32_t ids[VOTERS_MAX + 1];
    size_t servers = 0, voters = layout_voters(layout, ids);
    vector_each (node, &layout->nodes)
        servers += (node->facts.roles & ROLE_STORAGE) != 0;
    if (voters < 2 * f + 1 || servers < layout->copies)
        return wrong(
            line, "failures = %u needs %u ordering and %u storage nodes, but there are %zu and %zu",
            layout->failures, 2 * layout->failures + 1, layout->copies, voters, servers);
    return true;
}

static bool read_duration(cfg_t *file, const char *name, uint64_t *value)
{
    const struct setting *setting = setting_of(file, name, 0);
    return !setting || (parse_duration(setting->text, value) && *value >= MILLISECOND) ||
           wrong(setting->line, "%s is a duration such as 500ms, 30s or 12h, not \"%s\"", name,
                 setting->text);
}

static bool read_rate(cfg_t *file, const char *name, uint64_t *value)
{
    const struct setting *setting = setting_of(file, name, 0);
    return !setting || (parse_bytes(setting->text, value) && *value > 0) ||
           wrong(setting->line, "%s is in bytes a second, such as 512K or 100M, not \"%s\"", name,
                 setting->text);
}

static bool read_archiving(cfg_t *file, struct tuning *tuning)
{
    const struct setting *size = setting_of(file, "extent_size", 0),
                         *on = setting_of(file, "archive", 0);
    if (size && (!parse_bytes(size->text, &tuning->extent_size) ||
                 tuning->extent_size < EXTENT_BYTES_MIN || tuning->extent_size > EXTENT_BYTES_MAX))
        return wrong(size->line, "extent_size is a size from 64K to 16G, not \"%s\"", size->text);
    int is_on = on ? cfg_parse_boolean(on->text) : 1;
    if (is_on < 0)
        return wrong(on->line, "archive is on or off, not \"%s\"", on->text);
    tuning->archives_on_demand = !is_on;
    return read_duration(file, "extent_age", &tuning->extent_age) &&
           read_duration(file, "archive_delay", &tuning->archive_delay);
}

static bool read_size(cfg_t *file, const char *name, uint64_t lowest, uint64_t *value)
{
    const struct setting *setting = setting_of(file, name, 0);
    return !setting ||
           (parse_bytes(setting->text, value) && *value >= lowest && *value <= TUNED_BYTES_MAX) ||
           wrong(setting->line, "%s is a size from %s to %s, not \"%s\"", name,
                 format_bytes(lowest).text, format_bytes(TUNED_BYTES_MAX).text, setting->text);
}

static bool read_partitioning(cfg_t *file, struct tuning *tuning)
{
    const struct setting *load = setting_of(file, "split_load", 0);
    if (load && (!parse_number(load->text, &tuning->split_load) || tuning->split_load == 0))
        return wrong(load->line, "split_load is a number of calls a second, not \"%s\"",
                     load->text);
    return read_size(file, "partition_memory", PARTITION_MEMORY_MIN, &tuning->partition_memory) &&
           read_size(file, "split_size", SPLIT_BYTES_MIN, &tuning->split_size);
}

static bool read_tuning(cfg_t *file, struct tuning *tuning)
{
    return read_duration(file, "repair_delay", &tuning->repair_delay) &&
           read_rate(file, "repair_rate", &tuning->repair_rate) &&
           read_rate(file, "scrub_rate", &tuning->scrub_rate) &&
           read_duration(file, "scrub_period", &tuning->scrub_period) &&
           read_archiving(file, tuning) && read_partitioning(file, tuning);
}

static bool read_cluster(cfg_t *file, struct layout *layout)
{
    if (cfg_size(file, "node") == 0)
        return wrong(1, "there is no node, such as: node 0 { address = \"127.0.0.1:%d\" }",
                     DEFAULT_PORT);
    for (unsigned i = 0; i < cfg_size(file, "node"); i++)
        if (!read_node(cfg_getnsec(file, "node", i), layout))
            return false;
    if (!read_parents(file, layout) || !read_redundancy(file, layout))
        return false;
    for (unsigned i = 0; i < cfg_size(file, "shard"); i++)
        if (!read_shard(cfg_getnsec(file, "shard", i), layout))
            return false;
    if (layout->shards.count == 0)
        config_add_default_shards(layout, 0);
    return true;
}

static bool parse(const char *text, struct config *config)
{
    cfg_opt_t node[] = {SETTING("address"), SETTING("data"),   SETTINGS("roles"),
                        SETTING("parent"),  SETTING("domain"), CFG_END()};
    cfg_opt_t shard[] = {SETTINGS("servers"), SETTING("aggregator"), CFG_END()};
    int numbered = CFGF_MULTI | CFGF_TITLE | CFGF_NO_TITLE_DUPES;
    cfg_opt_t top[] = {SETTING("failures"),
                       SETTING("policy"),
                       SETTING("repair_delay"),
                       SETTING("repair_rate"),
                       SETTING("scrub_rate"),
                       SETTING("scrub_period"),
                       SETTING("extent_size"),
                       SETTING("extent_age"),
                       SETTING("archive_delay"),
                       SETTING("partition_memory"),
                       SETTING("split_size"),
                       SETTING("split_load"),
                       SETTING("archive"),
                       CFG_SEC("node", node, numbered),
                       CFG_SEC("shard", shard, numbered),
                       CFG_END()};
    cfg_t *file = cfg_init(top, CFGF_NOCASE);
    cfg_set_error_function(file, on_syntax_error);
    wrong(1, "the file cannot be parsed");
    bool ok = cfg_parse_buf(file, text) == CFG_SUCCESS && read_cluster(file, &config->layout) &&
              read_tuning(file, &config->layout.tuning);
    cfg_free(file);
    vector_free(&reading.given);
    return ok;
}

bool config_load(const char *path, struct config *config, struct error *error)
{
    *config = (struct config){0};
    reading.path = path;
    reading.error = error;
    char *text = config_source_read(path, error);
    if (!text)
        return false;
    bool ok = parse(text, config);
    free(text);
    return ok;
}
