/* Questions about the cluster's members, and changes to them. */
#include "client/admin.h"

#include "base/packing.h"
#include "client/census.h"
#include "client/client.h"

void admin_layout(cutlog *log, struct layout *layout)
{
    pthread_mutex_lock(&log->engine->lock);
    layout_copy(layout, &log->engine->layout);
    pthread_mutex_unlock(&log->engine->lock);
}

cutlog_status admin_change(cutlog *log, struct msg_change change)
{
    return client_ask(log, MESSAGE(MSG_CHANGE, .change = change), NULL) ? CUTLOG_OK
                                                                        : client_failure();
}

static cutlog_node describe(const struct layout *layout, uint32_t id,
                            const struct census_answer *answer)
{
    const struct node_facts *facts = layout_node(layout, id);
    return (cutlog_node){.id = (int)facts->number,
                         .stores = facts->roles & ROLE_STORAGE,
                         .orders = facts->roles & ROLE_ORDERING,
                         .aggregates = facts->roles & ROLE_AGGREGATOR,
                         .up = answer->up,
                         .leader = answer->up && answer->leader == id,
                         .votes = facts->votes,
                         .full = facts->health == HEALTH_FULL,
                         .draining = facts->standing == NODE_DRAINING,
                         .pid = (int)answer->pid};
}

static cutlog_node *pack(const struct layout *layout, const struct census_answer *answers,
                         size_t *count)
{
    VECTOR(cutlog_node) nodes = {0};
    string_vector strings = {0};
    for (uint32_t id = 0; id < layout->nodes.count; id++) {
        const struct layout_node *known = &layout->nodes.items[id];
        const char *texts[] = {known->address,
                               answers[id].directory ? answers[id].directory : known->directory,
                               known->domain};
        cutlog_node node = describe(layout, id, &answers[id]);
        if (known->facts.standing >= NODE_LOST)
            continue;
        node.address = texts[0];
        node.directory = texts[1];
        node.domain = texts[2];
        size_t at = vector_search(&nodes, other, other->id < node.id);
        vector_insert(&nodes, at, node);
        vector_append(&strings, texts, LENGTH(texts));
    }
    struct packing packing =
        packing_start(nodes.count * sizeof(cutlog_node), strings.items, strings.count);
    vector_each (node, &nodes) {
        node->address = packing_add(&packing, node->address);
        node->directory = packing_add(&packing, node->directory);
        node->domain = packing_add(&packing, node->domain);
    }
    vector_copy(packing.items, nodes.items, nodes.count * sizeof(cutlog_node));
    *count = nodes.count;
    vector_free(&nodes);
    vector_free(&strings);
    return packing.items;
}

cutlog_status cutlog_nodes(cutlog *log, cutlog_node **nodes, size_t *count)
{
    if (!client_is_usable(log, true))
        return client_failure();
    struct layout layout = {0};
    admin_layout(log, &layout);
    struct census_answer *answers = allocate_zeroed(layout.nodes.count, sizeof *answers);
    census_ask_all(&layout, answers);
    *nodes = pack(&layout, answers, count);
    for (size_t i = 0; i < layout.nodes.count; i++)
        free(answers[i].directory);
    free(answers);
    layout_free(&layout);
    return CUTLOG_OK;
}
