#include "extent_server/load.h"

struct extent_server *extents_open(struct host *host, const struct extent_options *options,
                                   struct extent_sources sources, struct error *error)
{
    struct extent_server *server = NEW(struct extent_server);
    *server = (struct extent_server){host,          &host->network,  *options,
                                     sources.trims, sources.archive, sources.to_leader};
    piece_scrub_init(server);
    if (shelf_open(server, error))
        return server;
    extents_destroy(server);
    return NULL;
}

void extents_destroy(struct extent_server *server)
{
    coder_stop(server, TASK_CODE);
    coder_stop(server, TASK_REPAIR);
    lookup_free(&server->surveyor.lookup);
    load_free(&server->surveyor.strips);
    vector_free(&server->surveyor.due);
    if (server->scrubber.read)
        chore_drop(&server->scrubber.read->chore);
    chores_abandon(server->host);
    intakes_free(server);
    gathers_free(server);
    shelf_free(&server->shelf);
    vector_free(&server->spares);
    vector_each (table, &server->tables)
        slice_release(&table->bytes);
    vector_free(&server->tables);
    free(server);
}

void extents_before_sync(struct extent_server *server, const struct msg_ordered *ordered,
                         const struct msg_archive *news)
{
    if (server->version == 0)
        return;
    for (size_t i = 0; i < ordered->trims.count; i++)
        survey_touch(server, (struct range){trims_first(server->trims, ordered->topics.items[i]),
                                            ordered->trims.items[i].before});
    if (!news)
        return;
    vector_each (drop, &news->drops)
        survey_touch(server, drop->range);
    for (size_t i = 0; (news->parts & WITH_SETTINGS) && i < server->trims->streams.pointers.count;
         i++)
        survey_touch(server, server->trims->streams.pointers.items[i].range);
}

void extents_after_sync(struct extent_server *server, uint64_t version)
{
    for (size_t i = 0;
         server->archive->facts.version > server->version && i < server->archive->extents.count;
         i++)
        if (server->archive->extents.items[i].version > server->version)
            survey_touch(server, server->archive->extents.items[i].range);
    if (server->version == 0)
        server->first_version = version;
    server->version = version;
}

void extents_accept(struct extent_server *server, struct connection *connection,
                    enum service service)
{
    if (connection->peer == NO_NODE)
        connection_refuse_unexpected(connection);
    else if (service == SERVICE_UPLOAD)
        intake_accept(server, connection);
    else
        lending_accept(server, connection);
}

void extents_advance(struct extent_server *server)
{
    lending_advance(server);
    gathers_advance(server);
    if (server->version == 0)
        return;
    shelf_advance(server);
    intakes_advance(server);
    coder_advance(server, TASK_CODE);
    coder_advance(server, TASK_REPAIR);
    piece_scrub_advance(server);
    survey_advance(server);
}
