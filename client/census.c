#include "client/census.h"

#include "base/memory.h"
#include "client/socket_loop.h"
#include "wire/address.h"

#define FIND_PATIENCE (3 * SECOND)
#define ASK_PATIENCE SECOND

struct inquiry {
    struct census *census;
    char *address;
    uint32_t node; /* That should be at the address, or NO_NODE for any. */
    struct census_answer answer;
};

struct census {
    VECTOR(struct inquiry) inquiries;
    size_t open;
    struct layout *layout; /* Filled by the greeting of whoever answers. */
    bool wants_all;
    struct inquiry *first;
    struct error last_error;
};

static void on_message(void *owner, struct connection *connection, const struct message *message,
                       struct slice body)
{
    (void)body;
    struct inquiry *inquiry = owner;
    struct census *census = inquiry->census;
    const struct msg_welcome *welcome = &message->welcome;
    if (message->type == MSG_WELCOME && census->layout->version > 0 &&
        (inquiry->node == NO_NODE || inquiry->node == welcome->node)) {
        inquiry->answer =
            (struct census_answer){true, welcome->leader, welcome->pid,
                                   *welcome->directory ? copy_string(welcome->directory) : NULL};
        census->first = census->first ? census->first : inquiry;
    }
    connection_lost(connection, message->type == MSG_FAILURE ? message->failure.text
                                                             : "its answer makes no sense");
}

static void on_closed(void *owner, struct connection *connection)
{
    struct census *census = ((struct inquiry *)owner)->census;
    census->open--;
    if (connection->reason.code)
        census->last_error = connection->reason;
}

static void do_nothing(void *owner)
{
    (void)owner;
}

static void take(struct census *census, uint64_t patience)
{
    static const struct handler handler = {.message = on_message, .closed = on_closed};

    struct socket_loop loop;
    socket_loop_init(&loop, census->layout, do_nothing, NULL);

    error_set(&census->last_error, ERROR_UNAVAILABLE, "no answer");
    vector_each (inquiry, &census->inquiries) {
        if (!inquiry->address)
            continue;
        network_dial_address(&loop.network, inquiry->address, SERVICE_INFO, &handler, inquiry);
        census->open++;
    }

    uint64_t deadline = loop.network.clock.now + patience;
    socket_loop_settle(&loop);
    while (census->open > 0 && (census->wants_all || !census->first) &&
           loop.network.clock.now < deadline)
        socket_loop_turn(&loop, deadline);
    socket_loop_free(&loop);
}

static void census_free(struct census *census)
{
    vector_each (inquiry, &census->inquiries) {
        free(inquiry->address);
        free(inquiry->answer.directory);
    }
    vector_free(&census->inquiries);
}

/* A name that does not resolve is like a node that is down: the others may still do. */
static bool add_addresses(struct census *census, const char *url, struct error *error)
{
    error_set(error, ERROR_INVALID, "the cluster's URL is empty");
    bool is_malformed = false;
    char *list = copy_string(url), *rest;
    for (char *address = strtok_r(list, ", \t\r\n", &rest); address && !is_malformed;
         address = strtok_r(NULL, ", \t\r\n", &rest)) {
        struct addrinfo *resolved = address_resolve(address, 0, error);
        is_malformed = !resolved && error->code == ERROR_INVALID;
        for (const struct addrinfo *each = resolved; each; each = each->ai_next)
            vector_push(&census->inquiries, (struct inquiry){.census = census,
                                                             .address = address_format(each),
                                                             .node = NO_NODE});
        if (resolved)
            freeaddrinfo(resolved);
    }
    free(list);
    return !is_malformed && census->inquiries.count > 0;
}

bool census_find_cluster(const char *url, struct layout *layout, uint32_t *leader,
                         struct error *error)
{
    struct census census = {.layout = layout};
    if (add_addresses(&census, url, error)) {
        take(&census, FIND_PATIENCE);
        if (census.first)
            *leader = census.first->answer.leader;
        else
            error_set(error, ERROR_UNAVAILABLE, "no cluster at %s: %s", url,
                      census.last_error.message);
    }
    census_free(&census);
    return census.first != NULL;
}

void census_ask_all(const struct layout *layout, struct census_answer *answers)
{
    struct layout scratch = {0};
    struct census census = {.layout = &scratch, .wants_all = true};
    layout_copy(&scratch, layout);
    for (uint32_t id = 0; id < layout->nodes.count; id++) {
        const struct layout_node *node = &layout->nodes.items[id];
        vector_push(&census.inquiries, (struct inquiry){&census,
                                                        node->facts.standing < NODE_LOST &&
                                                                !layout_is_emulated(layout, id)
                                                            ? copy_string(node->address)
                                                            : NULL,
                                                        id});
    }
    take(&census, ASK_PATIENCE);
    vector_each (inquiry, &census.inquiries) {
        *answers++ = inquiry->answer;
        inquiry->answer.directory = NULL;
    }
    census_free(&census);
    layout_free(&scratch);
}
