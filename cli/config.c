/* Configurations that we make ourselves, and their text. config_file.c reads the user's. */
#include "cli/config.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/memory.h"
#include "reconfig/placement.h"
#include "wire/address.h"

const char *const role_names[ROLE_COUNT] = {"storage", "ordering", "aggregator"};
static const char *const policy_names[] = {"mask", "finalize", "replace"};

bool parse_role(const char *name, uint32_t *roles, struct error *error)
{
    for (size_t bit = 0; bit < ROLE_COUNT; bit++) {
        if (strcasecmp(name, role_names[bit]) == 0) {
            *roles |= 1U << bit;
            return true;
        }
    }
    return FAIL(error, ERROR_INVALID, "a role is storage, ordering or aggregator, not \"%s\"",
                name);
}

const char *policy_name(enum policy policy)
{
    return policy_names[policy];
}

bool parse_policy(const char *name, enum policy *policy)
{
    for (size_t i = 0; i < LENGTH(policy_names); i++) {
        if (strcasecmp(name, policy_names[i]) == 0) {
            *policy = (enum policy)i;
            return true;
        }
    }
    return false;
}

char *parse_node_address(const char *text, struct error *error)
{
    bool is_localhost = strncasecmp(text, "localhost:", 10) == 0;
    char *numeric = is_localhost ? format_string("127.0.0.1%s", text + 9) : copy_string(text);
    struct addrinfo *resolved = address_resolve(numeric, AI_NUMERICHOST, error);
    char *address = resolved && address_is_loopback(resolved) ? address_format(resolved) : NULL;
    if (!address && (resolved || error->code != ERROR_INVALID))
        error_set(error, ERROR_INVALID,
                  "\"%s\" is not a loopback address such as 127.0.0.1:%d; cutlog has no "
                  "authentication, so it listens nowhere else",
                  text, DEFAULT_PORT);
    if (resolved)
        freeaddrinfo(resolved);
    free(numeric);
    return address;
}

void config_add_default_shards(struct layout *layout, uint32_t count)
{
    uint32_t stores = 0;
    vector_each (node, &layout->nodes)
        stores += (node->facts.roles & ROLE_STORAGE) != 0;
    CHECK(layout->copies > 0);
    for (uint32_t left = count ? count : stores / layout->copies; left > 0; left--) {
        uint32_t servers[COPIES_MAX];
        CHECK(placement_choose(layout, NULL, servers));
        layout_add_shard(layout, servers);
    }
}

void config_for_local_cluster(const struct local_cluster *cluster, struct config *config)
{
    *config = (struct config){.layout.policy = cluster->policy};
    struct layout *layout = &config->layout;
    layout->failures = cluster->nodes >= 3;
    layout->copies = policy_copies(cluster->policy, layout->failures);
    for (uint32_t i = 0; i < cluster->nodes; i++) {
        char *address = format_string("127.0.0.1:%u", cluster->port + i);
        char *directory = cluster->lone ? copy_string(cluster->directory)
                                        : format_string("%s/node-%u", cluster->directory, i);
        bool votes = i < 2 * layout->failures + 1;
        layout_add_node(layout, address, directory, "", ROLE_STORAGE | (votes ? ROLE_ORDERING : 0));
        free(address);
        free(directory);
    }
    config_add_default_shards(layout, cluster->shards);
}

static void print_roles(FILE *out, uint32_t roles)
{
    const char *separator = "roles = {";
    for (size_t i = 0; i < ROLE_COUNT; i++) {
        if (roles & 1U << i) {
            fprintf(out, "%s%s", separator, role_names[i]);
            separator = ", ";
        }
    }
    fputc('}', out);
}

static void print_reference(FILE *out, const char *name, uint32_t node)
{
    if (node != NO_NODE)
        fprintf(out, "  %s = %u", name, node);
}

static void print_setting(FILE *out, const char *name, uint64_t value, const char *unit)
{
    if (value)
        fprintf(out, "%s = %" PRIu64 "%s\n", name, value, unit);
}

static void print_tuning(FILE *out, const struct tuning *tuning)
{
    print_setting(out, "repair_delay", tuning->repair_delay / MILLISECOND, "ms");
    print_setting(out, "repair_rate", tuning->repair_rate, "");
    print_setting(out, "scrub_rate", tuning->scrub_rate, "");
    print_setting(out, "scrub_period", tuning->scrub_period / MILLISECOND, "ms");
    print_setting(out, "extent_size", tuning->extent_size, "");
    print_setting(out, "extent_age", tuning->extent_age / MILLISECOND, "ms");
    print_setting(out, "archive_delay", tuning->archive_delay / MILLISECOND, "ms");
    print_setting(out, "partition_memory", tuning->partition_memory, "");
    print_setting(out, "split_size", tuning->split_size, "");
    print_setting(out, "split_load", tuning->split_load, "");
    if (tuning->archives_on_demand)
        fputs("archive = off\n", out);
}

static char *describe(const struct config *config, bool is_whole)
{
    const struct layout *layout = &config->layout;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    CHECK(out);
    fprintf(out, "failures = %u\npolicy = %s\n", layout->failures, policy_name(layout->policy));
    if (is_whole)
        print_tuning(out, &config->layout.tuning);
    vector_each (node, &layout->nodes) {
        fprintf(out, "node %td { ", node - layout->nodes.items);
        if (is_whole)
            fprintf(out, "address = \"%s\"  ", node->address);
        print_roles(out, node->facts.roles);
        if (*node->domain)
            fprintf(out, "  domain = \"%s\"", node->domain);
        print_reference(out, "parent", node->facts.parent);
        fputs(" }\n", out);
    }
    vector_each (shard, &layout->shards) {
        fprintf(out, "shard %td { servers = {", shard - layout->shards.items);
        for (uint32_t column = 0; column < layout->copies; column++)
            fprintf(out, "%s%u", column ? ", " : "", shard->servers[column]);
        fputc('}', out);
        print_reference(out, "aggregator", shard->aggregator);
        fputs(" }\n", out);
    }
    CHECK(fclose(out) == 0);
    return text;
}

char *config_text(const struct config *config)
{
    return describe(config, true);
}

char *config_shape(const struct config *config)
{
    return describe(config, false);
}
