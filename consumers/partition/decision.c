/* The job that decides commands. It makes each take effect once, by two kinds of note:
 *
 *   'R' client slot  -> the sequence and the answer of the last command in that slot
 *   'K' key          -> the digest and the answer of the command that had that idempotency key
 *
 * A refusal leaves no note, unless it is of a resent command: the first copy of that may still be
 * on its way, and must not be accepted after the client has been told no. */
#include "consumers/partition/server.h"
#include "wire/names.h"

enum { RECEIPT = 'R', IDEMPOTENCY_KEY = 'K' };

static void add_record(struct decision *decision, const struct record *record)
{
    batch_add(&decision->batch, record, batch_last_topic(&decision->batch));
}

static void log_notes(struct decision *decision)
{
    if (decision->notes.count > 0)
        add_record(decision,
                   &(struct record){decision->topic, decision->notes.items, decision->notes.count});
    decision->notes.count = 0;
}

void decision_log(struct decision *decision, struct record record)
{
    record.topic = decision->topic + 1;
    add_record(decision, &record);
    apply_record(decision->table, &decision->effects, &decision->key, &record, 0);
    overlay_add(decision->overlay, decision->flight, &decision->effects);
}

void decision_note(struct decision *decision, const struct key *key, struct slice value)
{
    write_pair(&decision->effects, key_slice(key), value);
    if (decision->notes.count + decision->effects.count > RECORD_BYTES_MAX)
        log_notes(decision);
    append_bytes(&decision->notes, decision->effects.items, decision->effects.count);
    overlay_add(decision->overlay, decision->flight, &decision->effects);
}

static void turn_to(struct decision *decision, const struct msg_call *call)
{
    const char *family = table_facts[call->table].family;
    if (*decision->topic && strcmp(name_in_topic(decision->topic, family), call->name) == 0)
        return;
    log_notes(decision);
    stpcpy(stpcpy(stpcpy(decision->topic, "$"), family), call->name);
    key_begin(&decision->key, call->table, call->name);
}

static void make_key(struct key *key, char kind, const struct msg_call *call)
{
    key_restart(key, kind);
    if (kind == IDEMPOTENCY_KEY) {
        key_add_name(key, call->key);
        return;
    }
    key_add_number(key, call->client);
    key_add_number(key, call->slot);
}

static void remember(struct decision *decision, char kind, uint64_t mark,
                     const struct served_call *call)
{
    byte_vector value = {0};
    put_u64(&value, mark);
    put_u8(&value, (uint8_t)call->code);
    append_bytes(&value, call->answer.items, call->answer.count);
    make_key(&decision->key, kind, &call->message);
    decision_note(decision, &decision->key, slice_of(&value));
    vector_free(&value);
}

/* False if there is no such note. `rest` gets what follows its mark. */
static bool look_up(struct table_call *request, char kind, const struct msg_call *call,
                    uint64_t *mark, struct fields *rest)
{
    *rest = (struct fields){0};
    make_key(&request->key, kind, call);
    bool found = view_get(request->view, key_slice(&request->key), &rest->rest);
    *mark = found ? take_u64(rest) : 0;
    return found;
}

static void answer_as_before(struct served_call *call, struct fields note)
{
    call->code = take_u8(&note);
    append_bytes(&call->answer, note.rest.data, note.rest.size);
}

/* True if it has changed anything. */
static bool decide_afresh(struct decision *decision, struct table_call *request,
                          struct served_call *call)
{
    const struct msg_call *message = &call->message;
    struct fields note;
    uint64_t digest;
    if (*message->key && look_up(request, IDEMPOTENCY_KEY, message, &digest, &note)) {
        error_set(&request->error, ERROR_INVALID,
                  "the idempotency key \"%s\" has been used for something else", message->key);
        if (digest == message->digest)
            answer_as_before(call, note);
        else
            call_refuse(call, &request->error);
        return false;
    }
    if (!decision->table->decide(request, decision)) {
        call_refuse(call, &request->error);
        return false;
    }
    if (*message->key)
        remember(decision, IDEMPOTENCY_KEY, message->digest, call);
    return true;
}

static void decide_one(struct decision *decision, struct store_view *view, struct served_call *call)
{
    const struct msg_call *message = &call->message;
    struct table_call request;
    struct fields receipt;
    uint64_t sequence;
    request_begin(&request, view, call);
    turn_to(decision, message);
    /* If a later command has had the slot, nobody is waiting for this one. */
    if (look_up(&request, RECEIPT, message, &sequence, &receipt) && sequence >= message->sequence)
        answer_as_before(call, receipt);
    else if (decide_afresh(decision, &request, call) || message->is_resent)
        remember(decision, RECEIPT, message->sequence, call);
}

static int by_name_then_turn(const void *left, const void *right)
{
    const struct served_call *a = *(struct served_call *const *)left,
                             *b = *(struct served_call *const *)right;
    int order = strcmp(a->message.name, b->message.name);
    return order ? order : (a->turn > b->turn) - (a->turn < b->turn);
}

/* A name's records are kept together, as each change of topic costs the log a section. The calls
 * that do not fit are left for the next decision. */
bool decision_run(struct errand *errand, struct kv *kv, struct error *error)
{
    struct decision *decision = CONTAINER_OF(errand, struct decision, errand);
    served_calls *calls = &decision->calls;
    size_t bytes = 0, count = 0, limit = errand->server->options.chunk_bytes;
    while (count < calls->count && bytes < limit)
        bytes += calls->items[count++]->body.size;
    if (count > 1)
        qsort(calls->items, count, sizeof(struct served_call *), by_name_then_turn);
    overlay_forget(decision->overlay, decision->applied, decision->memory);
    struct store_view view = view_open(kv, decision->overlay);
    while (decision->decided < count &&
           decision->batch.bytes.count + decision->notes.count < 2 * limit)
        decide_one(decision, &view, calls->items[decision->decided++]);
    log_notes(decision);
    return view_close(&view, error);
}
