/* Whom a link dials when nobody answers. */
#include "tests/unit/test.h"
#include "wire/link.h"

static unsigned dials_to_the_spare;

static void dial(struct transport *transport, struct connection *connection, const char *address)
{
    (void)transport;
    dials_to_the_spare += strcmp(address, "spare") == 0;
    connection_lost(connection, "no answer");
}

static void release(struct transport *transport, struct connection *connection)
{
    (void)transport;
    connection_free(connection);
}

static void advance(void *link)
{
    link_advance(link);
}

TEST(each_attempt_at_a_silent_shard_also_asks_a_node_outside_it)
{
    enum { ATTEMPTS = 20 };
    static const struct handler handler;
    struct layout layout = {.copies = 2};
    layout_add_node(&layout, "first", "", "", ROLE_STORAGE);
    layout_add_node(&layout, "second", "", "", ROLE_STORAGE);
    layout_add_node(&layout, "spare", "", "", ROLE_STORAGE);
    layout_add_shard(&layout, (uint32_t[]){0, 1});
    struct link link;
    struct network network = {.transport = &(struct transport){dial, NULL, release},
                              .layout = &layout,
                              .self = NO_NODE,
                              .advance = advance,
                              .owner = &link};
    link_init(&link, &network, SERVICE_SESSION, &handler, NULL, LINK_TO_SHARD, 0);

    for (unsigned attempt = 0; attempt < ATTEMPTS; attempt++) {
        network.clock.now += SECOND;
        network_settle(&network);
        assert_int_equal(dials_to_the_spare, attempt);
    }
    network_close(&network);
    layout_free(&layout);
}

RUN_TESTS(cmocka_unit_test(each_attempt_at_a_silent_shard_also_asks_a_node_outside_it))
