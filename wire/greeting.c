#include "wire/greeting.h"

#include <inttypes.h>
#include <utlist.h>

#include "base/macros.h"

/* Only nodes are trusted with layouts. A client says which version it has. */
void greeting_tell_layout(struct connection *connection)
{
    const struct layout *layout = connection->network->layout;
    if (connection->local || connection->state != CONNECTION_OPEN ||
        connection->layout_told >= layout->version)
        return;
    connection->layout_told = layout->version;
    if (connection->network->self == NO_NODE) {
        connection_send(connection, MESSAGE(MSG_PING, .ping.layout = layout->version));
        return;
    }
    struct layout_scratch scratch;
    struct message message = layout_message(layout, &scratch);
    connection_send(connection, &message);
    layout_scratch_free(&scratch);
}

/* A peer that is not reading gets only the newest, before our next message or ping. */
static void spread_layout(struct network *network)
{
    network->eventful = true;
    struct connection *connection;
    DL_FOREACH (network->connections, connection)
        if (connection->outbox.bytes == 0)
            greeting_tell_layout(connection);
    if (network->reconfigure)
        network->reconfigure(network->owner);
}

void network_learn_layout(struct network *network, const struct layout *layout)
{
    if (layout->version <= network->layout->version)
        return;
    layout_copy(network->layout, layout);
    spread_layout(network);
}

void greeting_send(struct connection *connection, uint32_t target, enum service service)
{
    const struct network *network = connection->network;
    const struct layout *layout = network->layout;
    connection_send(connection,
                    MESSAGE(MSG_HELLO, .hello = {PROTOCOL_VERSION, layout->cluster, service,
                                                 network->self, target, layout->version}));
    connection->layout_told = network->self == NO_NODE ? layout->version : 0;
    greeting_tell_layout(connection);
}

/* The layout goes first even to one who is refused, as it says why. */
static void admit(struct connection *connection, const struct msg_hello *hello)
{
    struct network *network = connection->network;
    const struct layout *layout = network->layout;
    connection->peer = hello->node;
    connection->layout_told = hello->layout;
    connection->layout_wanted = hello->node == NO_NODE ? hello->layout : 0;
    greeting_tell_layout(connection);
    if (hello->target != NO_NODE && hello->target != network->self)
        connection_refuse(connection, ERROR_UNAVAILABLE, "another node has taken its address");
    else if (hello->node == network->self && !connection->local)
        connection_refuse_unexpected(connection);
    else if (hello->node < layout->nodes.count &&
             layout_node(layout, hello->node)->standing >= NODE_LOST)
        connection_refuse(connection, ERROR_UNAVAILABLE, "the caller is no longer a member");
    else
        network->accept(network->owner, connection, hello->service);
}

void greeting_on_hello(struct connection *connection, const struct msg_hello *hello)
{
    const struct layout *layout = connection->network->layout;
    bool is_discovery = hello->cluster == 0 && hello->service == SERVICE_INFO;
    if (hello->version != PROTOCOL_VERSION) {
        connection_refuse(connection, ERROR_UNAVAILABLE,
                          "the node speaks protocol version %d, not %" PRIu32, PROTOCOL_VERSION,
                          hello->version);
    } else if (hello->cluster != layout->cluster && !is_discovery) {
        connection_refuse(connection, ERROR_NOT_FOUND,
                          "the node belongs to cluster %016" PRIx64 ", not %016" PRIx64,
                          layout->cluster, hello->cluster);
    } else {
        admit(connection, hello);
    }
}

bool greeting_on_layout(struct connection *connection, const struct message *message)
{
    struct layout *layout = connection->network->layout;
    if ((connection->is_accepted && connection->peer == NO_NODE) ||
        (layout->cluster && layout->cluster != message->layout.cluster))
        return false;
    connection->layout_told = MAX(connection->layout_told, message->layout.version);
    if (message->layout.version <= layout->version)
        return true;
    if (!layout_from_message(layout, message))
        return false;
    spread_layout(connection->network);
    return true;
}
