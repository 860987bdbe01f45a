/* Configurations that we make ourselves, and their text. config_file.c reads the user's. */
#include "cli/config.h"

#include <stdio.h>

#include "base/check.h"
#include "base/memory.h"

const char *const role_names[ROLE_COUNT] = {"storage", "ordering", "aggregator"};
static const char *const policy_names[] = {"mask", "finalize", "replace"};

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

uint32_t policy_copies(enum policy policy, uint32_t failures)
{
    return policy == POLICY_MASK ? 2 * failures + 1 : failures + 1;
}

void config_add_default_shards(struct layout *layout, uint32_t count)
{
    u32_vector servers = {0};
    vector_each (node, &layout->nodes)
        if (node->roles & ROLE_STORAGE)
            vector_push(&servers, (uint32_t)(node - layout->nodes.items));
    CHECK(servers.count >= layout->copies && layout->copies > 0);
    if (count == 0)
        count = (uint32_t)servers.count / layout->copies;
    for (size_t next = 0; count > 0; count--) {
        struct layout_shard shard = {.aggregator = NO_NODE};
        for (uint32_t column = 0; column < layout->copies; column++)
            shard.servers[column] = servers.items[next++ % servers.count];
        vector_push(&layout->shards, shard);
    }
    vector_free(&servers);
}

void config_for_local_cluster(const struct local_cluster *cluster, struct config *config)
{
    *config = (struct config){.policy = cluster->policy};
    struct layout *layout = &config->layout;
    layout->failures = cluster->nodes >= 3;
    layout->copies = policy_copies(cluster->policy, layout->failures);
    for (uint32_t i = 0; i < cluster->nodes; i++) {
        char *address = format_string("127.0.0.1:%u", cluster->port + i);
        char *directory = cluster->lone ? copy_string(cluster->directory)
                                        : format_string("%s/node-%u", cluster->directory, i);
        bool votes = i < 2 * layout->failures + 1;
        layout_add_node(layout, address, directory, ROLE_STORAGE | (votes ? ROLE_ORDERING : 0));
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

static char *describe(const struct config *config, bool with_places)
{
    const struct layout *layout = &config->layout;
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    CHECK(out);
    fprintf(out, "failures = %u\npolicy = %s\n", layout->failures, policy_name(config->policy));
    vector_each (node, &layout->nodes) {
        fprintf(out, "node %td { ", node - layout->nodes.items);
        if (with_places)
            fprintf(out, "address = \"%s\"  ", node->address);
        print_roles(out, node->roles);
        fputs(" }\n", out);
    }
    vector_each (shard, &layout->shards) {
        fprintf(out, "shard %td { servers = {", shard - layout->shards.items);
        for (uint32_t column = 0; column < layout->copies; column++)
            fprintf(out, "%s%u", column ? ", " : "", shard->servers[column]);
        fputs("} }\n", out);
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
