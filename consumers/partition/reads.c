/* Reads see only what the store has, which is only what the log has ordered. */
#include "consumers/partition/server.h"

enum { READS_IN_A_JOB = 16 };

void request_begin(struct table_call *request, struct store_view *view, struct served_call *call)
{
    request->view = view;
    request->name = call->message.name;
    request->body = call->body;
    request->answer = &call->answer;
    key_begin(&request->key, call->message.table, request->name);
}

static bool run_reads(struct errand *errand, struct kv *kv, struct error *error)
{
    struct read_job *job = CONTAINER_OF(errand, struct read_job, errand);
    struct store_view view = view_open(kv, NULL);
    for (size_t bytes = 0;
         job->done < job->calls.count && bytes < 2 * errand->server->options.chunk_bytes;) {
        struct served_call *call = job->calls.items[job->done++];
        struct table_call request;
        request_begin(&request, &view, call);
        request.position = job->position;
        request.answer_bytes = errand->server->options.chunk_bytes;
        if (!job->table->read(&request))
            call_refuse(call, &request.error);
        bytes += call->answer.count;
    }
    return view_close(&view, error);
}

static void take_reads(struct partition *partition, served_calls *taken)
{
    served_calls *reads = &partition->reads;
    /* Answers that wait for a leader to check the claim must not pile up. */
    if (partition->unchecked.count > 0 &&
        partition->server->weight >= server_memory(partition->server, FOR_CALLS))
        return;
    size_t wanted = MIN(READS_IN_A_JOB, (reads->count + 1) / 2);
    for (size_t at = 0; at < reads->count && taken->count < wanted;) {
        struct served_call *call = reads->items[at];
        if (call->flight > partition->applied || !call_can_be_answered(call)) {
            at++;
            continue;
        }
        vector_remove(reads, at);
        call_take_turn(call, taken);
    }
}

/* Those that it did not get to go back, as their clients may have enough to read by now. */
static void take_answers(struct partition *partition, struct read_job *job)
{
    for (size_t at = 0; at < job->calls.count; at++) {
        if (at < job->done)
            call_conclude(partition, job->calls.items[at]);
        else
            vector_insert(&partition->reads, at - job->done, job->calls.items[at]);
    }
    job->calls.count = job->done = 0;
}

void reads_advance(struct partition *partition)
{
    bool can_read = partition_is_serving(partition);
    for (struct read_job *job = partition->read_jobs; job < partition->read_jobs + READ_JOBS;
         job++) {
        if (errand_collect(&job->errand))
            take_answers(partition, job);
        if (job->errand.is_out || !can_read || partition->server->is_broken)
            continue;
        take_reads(partition, &job->calls);
        job->table = partition->table;
        job->position = partition->position;
        if (job->calls.count > 0)
            errand_start(&job->errand, partition->server, LANE_TABLE_READS, run_reads);
    }
}
