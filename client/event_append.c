/* The public calls that append to an event store, and those on its upstreams and snapshots. */
#include "base/memory.h"
#include "client/client.h"
#include "client/event_calls.h"
#include "wire/names.h"

static uint64_t number_in(struct slice answer)
{
    return take_u64(&(struct fields){answer});
}

static cutlog_status call_for_number(cutlog *log, struct call call, byte_vector *body,
                                     uint64_t *number)
{
    struct slice answer;
    cutlog_status status = client_call(log, call, body, &answer);
    if (number)
        *number = status == CUTLOG_OK ? number_in(answer) : 0;
    slice_release(&answer);
    return status;
}

cutlog_status cutlog_append_events(cutlog *log, const cutlog_event_append *append, uint64_t *head)
{
    struct call call = {0};
    byte_vector body = {0};
    if (make_append_call(append, &call.message, &body, client_error()))
        return call_for_number(log, call, &body, head);
    vector_free(&body);
    return client_failure();
}

struct pipelined {
    struct call call;
    cutlog_done *done;
    void *context;
    char names[];
};

static void on_appended(struct call *call)
{
    struct pipelined *append = CONTAINER_OF(call, struct pipelined, call);
    if (append->done)
        append->done(append->context, client_outcome(call),
                     call->code ? 0 : number_in(call->answer));
    call_release(call);
    free(append);
}

cutlog_status cutlog_append_events_async(cutlog *log, const cutlog_event_append *append,
                                         cutlog_done *done, void *context)
{
    struct msg_call message;
    byte_vector body = {0};
    if (!make_append_call(append, &message, &body, client_error())) {
        vector_free(&body);
        return client_failure();
    }
    const char *key = message.key ? message.key : "";
    struct pipelined *pipelined =
        reallocate(NULL, sizeof *pipelined + strlen(message.name) + strlen(key) + 2);
    *pipelined = (struct pipelined){{message, .done = on_appended}, done, context};
    char *key_copy = stpcpy(pipelined->names, message.name) + 1;
    pipelined->call.message.name = pipelined->names;
    pipelined->call.message.key = memcpy(key_copy, key, strlen(key) + 1);
    if (client_start_call(log, &pipelined->call, &body))
        return CUTLOG_OK;
    free(pipelined);
    return client_failure();
}

static bool begin_named(enum event_operation operation, const char *store, const char *kind,
                        const char *name, struct call *call, byte_vector *body)
{
    if (!table_takes_name(TABLE_EVENTS, "store's name", store, client_error()) ||
        !name_is_valid(kind, name, client_error()))
        return false;
    *call = (struct call){{.kind = operation == EVENTS_SAVE_SNAPSHOT ? CALL_COMMAND : CALL_READ,
                           .table = TABLE_EVENTS,
                           .name = store}};
    put_u8(body, operation);
    put_string(body, name);
    return true;
}

cutlog_status cutlog_upstream_position(cutlog *log, const char *store, const char *upstream,
                                       uint64_t *position)
{
    struct call call;
    byte_vector body = {0};
    return begin_named(EVENTS_TRACKED, store, "name of an upstream", upstream, &call, &body)
               ? call_for_number(log, call, &body, position)
               : client_failure();
}

cutlog_status cutlog_save_aggregate(cutlog *log, const char *store, const char *name,
                                    const cutlog_aggregate *aggregate)
{
    struct call call;
    byte_vector body = {0};
    if (!size_is_within("a snapshot", aggregate->size, RECORD_BYTES_MAX, client_error()) ||
        !begin_named(EVENTS_SAVE_SNAPSHOT, store, "snapshot's name", name, &call, &body))
        return client_failure();
    put_u64(&body, aggregate->number);
    put_sized(&body, slice_borrow(aggregate->data, aggregate->size));
    return call_for_number(log, call, &body, NULL);
}

cutlog_status cutlog_load_aggregate(cutlog *log, const char *store, const char *name,
                                    cutlog_aggregate **aggregate)
{
    struct call call;
    byte_vector body = {0};
    struct slice answer;
    *aggregate = NULL;
    if (!begin_named(EVENTS_LOAD_SNAPSHOT, store, "snapshot's name", name, &call, &body))
        return client_failure();
    cutlog_status status = client_call(log, call, &body, &answer);
    if (status == CUTLOG_OK) {
        struct fields fields = {answer};
        uint64_t number = take_u64(&fields);
        struct slice data = take_sized(&fields);
        *aggregate = reallocate(NULL, sizeof **aggregate + data.size);
        **aggregate = (cutlog_aggregate){number, *aggregate + 1, data.size};
        vector_copy(*aggregate + 1, data.data, data.size);
    }
    slice_release(&answer);
    return status;
}
