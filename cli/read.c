/* A consumer commits only what has been flushed, so a crash may repeat records but never skips. */
#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>

#include "base/macros.h"
#include "cli/command.h"
#include "cli/record_json.h"
#include "cli/units.h"
#include "runtime/system.h"
#include "wire/names.h"

#define COMMIT_PERIOD SECOND

enum { GAPS_NAMED_MAX = 5 };

struct request {
    struct client_flags flags;
    struct tag_list tags;
    cutlog_query query;
    uint64_t limit;
    bool backwards;
};

static void print_record(const cutlog_record *record)
{
    fwrite_unlocked(record->data, 1, record->size, stdout);
    putchar_unlocked('\n');
}

struct gaps {
    uint64_t count, positions;
};

/* Topics that were written in turn leave a gap for each record, so only the first few are named. */
static void note_gap(struct gaps *gaps, const cutlog_record *gap)
{
    gaps->positions += gap->size;
    if (++gaps->count <= GAPS_NAMED_MAX)
        fprintf(stderr, "cutlog: gap: positions %" PRIu64 " to %" PRIu64 " are trimmed\n",
                gap->position, gap->position + gap->size - 1);
    else if (gaps->count == GAPS_NAMED_MAX + 1)
        fputs("cutlog: there are more gaps\n", stderr);
}

struct reader {
    const struct request *request;
    cutlog_subscription *subscription;
    uint64_t printed;
    struct gaps gaps;
    uint64_t commit_at; /* When a consumer is next to commit. */
    uint64_t printed_at_commit;
    bool stands_by;
};

static atomic_bool is_interrupted;

static void on_signal(int signal)
{
    (void)signal;
    is_interrupted = true;
}

/* A consumer has a last commit to make, and a standby to make way for. A second signal ends it. */
static void stop_gently(void)
{
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART | SA_RESETHAND};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
    signal(SIGPIPE, SIG_IGN);
}

/* Does nothing once a write has failed. */
static cutlog_status commit(struct reader *reader)
{
    if (!reader->request->query.consumer || !flush_output())
        return CUTLOG_OK;
    cutlog_status status = cutlog_commit(reader->subscription);
    reader->commit_at = system_now() + COMMIT_PERIOD;
    reader->printed_at_commit = reader->printed;
    return status;
}

/* Only a follower waits through an outage, and says that it does. */
static bool waits_out(const struct reader *reader, cutlog_status status)
{
    bool waits =
        (status == CUTLOG_UNAVAILABLE || status == CUTLOG_UNKNOWN) && reader->request->query.follow;
    if (waits)
        fprintf(stderr, "cutlog: still waiting: %s\n", cutlog_error());
    return waits;
}

static void note_standing(struct reader *reader)
{
    bool stands_by = !cutlog_is_active(reader->subscription);
    if (stands_by != reader->stands_by)
        fprintf(stderr,
                stands_by ? "cutlog: standing by, as consumer %s has an active member\n"
                          : "cutlog: taking over as consumer %s\n",
                reader->request->query.consumer);
    reader->stands_by = stands_by;
}

static cutlog_status tend_consumer(struct reader *reader, bool is_idle)
{
    if (reader->stands_by)
        note_standing(reader);
    if (system_now() < reader->commit_at &&
        !(is_idle && reader->printed > reader->printed_at_commit))
        return CUTLOG_OK;
    cutlog_status status = commit(reader);
    return waits_out(reader, status) ? CUTLOG_OK : status;
}

/* Ends early if nothing more can be printed. */
static cutlog_status next_record(cutlog_subscription *subscription, cutlog_record *record)
{
    cutlog_status status = cutlog_next(subscription, record, 0);
    if (status != CUTLOG_TIMEOUT)
        return status;
    return flush_output() && output_is_open() ? cutlog_next(subscription, record, CHECK_OUTPUT_MS)
                                              : CUTLOG_END;
}

static bool wants_more(const struct reader *reader)
{
    return reader->printed < reader->request->limit && !ferror_unlocked(stdout) && !is_interrupted;
}

static cutlog_status print_records(struct reader *reader)
{
    const struct request *request = reader->request;
    note_standing(reader);
    while (wants_more(reader)) {
        cutlog_record record;
        cutlog_status status = next_record(reader->subscription, &record);
        if (status == CUTLOG_END)
            break;
        if (status == CUTLOG_OK) {
            (request->flags.json ? print_record_as_json : print_record)(&record);
            reader->printed++;
        } else if (status == CUTLOG_GAP) {
            note_gap(&reader->gaps, &record);
        } else if (status != CUTLOG_TIMEOUT) {
            return status;
        }
        if (request->query.consumer &&
            (status = tend_consumer(reader, status == CUTLOG_TIMEOUT)) != CUTLOG_OK)
            return status;
    }
    return commit(reader);
}

/* Is it worth another subscription? If not, it prints why. */
static bool can_go_on(struct reader *reader, cutlog_status status)
{
    const cutlog_query *query = &reader->request->query;
    /* Only a consumer would start again from where it was. */
    if (!wants_more(reader) || (reader->subscription && !query->consumer))
        return succeeded(status);
    if (waits_out(reader, status))
        return true;
    if (status == CUTLOG_CONFLICT && query->follow && reader->subscription) {
        fprintf(stderr, "cutlog: joining again: %s\n", cutlog_error());
        return true;
    }
    succeeded(status);
    if (status == CUTLOG_TRIMMED && query->consumer)
        fputs("The consumer may have missed records. To go on, use `cutlog consumer seek`. "
              "With --hold, trims and retention wait for it.\n",
              stderr);
    /* What came before a trimmed or damaged record need not be read again. */
    if (reader->subscription && (status == CUTLOG_TRIMMED || status == CUTLOG_DAMAGED))
        (void)commit(reader);
    return false;
}

static int read_log(cutlog *log, const struct request *request)
{
    static char buffer[256 * KIB];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    struct reader reader = {.request = request, .commit_at = system_now() + COMMIT_PERIOD};
    cutlog_query query = request->query;
    cutlog_status status;
    for (bool goes_on = true; goes_on;) {
        status = cutlog_subscribe(log, &query, &reader.subscription);
        if (status == CUTLOG_OK)
            status = print_records(&reader);
        /* Once it has been active, an operator may have released the hold. */
        query.hold &= !reader.subscription || reader.stands_by;
        goes_on = status != CUTLOG_OK && can_go_on(&reader, status);
        int write_errno = errno; /* For finish_output. */
        cutlog_unsubscribe(reader.subscription);
        errno = write_errno;
        reader.subscription = NULL;
    }
    if (reader.gaps.count > GAPS_NAMED_MAX)
        fprintf(stderr, "cutlog: in all, %" PRIu64 " trimmed positions in %" PRIu64 " gaps\n",
                reader.gaps.positions, reader.gaps.count);
    return finish_output(status == CUTLOG_OK ? EXIT_DONE : EXIT_FAILED);
}

static bool is_selected(const cutlog_record *record, const cutlog_query *query)
{
    for (size_t i = 0; i < query->tag_count; i++)
        if (tag_index(record->tags, record->tag_count, query->tags[i]) == record->tag_count)
            return false;
    return record->time >= query->since && (!query->until || record->time < query->until);
}

static int read_backwards(cutlog *log, const struct request *request)
{
    const cutlog_query *query = &request->query;
    uint64_t position = query->from ? query->from : CUTLOG_LAST;
    for (uint64_t printed = 0; printed < request->limit && position > 0 && flush_output();) {
        cutlog_record *record;
        cutlog_status status =
            cutlog_previous_by_tag(log, query->topic, query->tags[0], position, &record);
        if (status == CUTLOG_NOT_FOUND)
            break;
        if (!succeeded(status))
            return finish_output(EXIT_FAILED);
        if (is_selected(record, query)) {
            (request->flags.json ? print_record_as_json : print_record)(record);
            printed++;
        }
        position = record->time < query->since ? 0 : record->position - 1;
        free(record);
    }
    return finish_output(EXIT_DONE);
}

static int64_t time_option(const char *name)
{
    int64_t time;
    if (!parse_time(optarg, system_wall(), &time))
        usage_error("--%s takes a time such as 2030-01-31T09:00:00Z, a date such as 2030-01-31, or "
                    "an age such as "
                    "10m, not \"%s\"",
                    name, optarg);
    return MAX(time, 1); /* 0 would mean no restriction. */
}

static int run(int argc, char **argv)
{
    static const struct option options[] = {{"from", required_argument, NULL, 'f'},
                                            {"limit", required_argument, NULL, 'l'},
                                            {"since", required_argument, NULL, 's'},
                                            {"until", required_argument, NULL, 'u'},
                                            {"tag", required_argument, NULL, 't'},
                                            {"follow", no_argument, NULL, 'F'},
                                            {"system", no_argument, NULL, 'S'},
                                            {"consumer", required_argument, NULL, 'c'},
                                            {"hold", no_argument, NULL, 'H'},
                                            {"backwards", no_argument, NULL, 'b'},
                                            CLIENT_OPTIONS,
                                            {0}};
    struct request request = {.limit = UINT64_MAX};
    cutlog_query *query = &request.query;
    for (int option; (option = next_option(argc, argv, options, &request.flags)) != -1;) {
        if (option == 'f')
            query->from = number_option("from", 1, INT64_MAX);
        else if (option == 'l')
            request.limit = number_option("limit", 0, INT64_MAX);
        else if (option == 's')
            query->since = time_option("since");
        else if (option == 'u')
            query->until = time_option("until");
        else if (option == 't')
            tag_option(&request.tags);
        else if (option == 'c')
            query->consumer = optarg;
        request.backwards |= option == 'b';
        query->hold |= option == 'H';
        query->follow |= option == 'F';
        query->system |= option == 'S';
    }
    query->topic = next_operand(argc, argv);
    expect_no_more_operands(argc, argv);
    if (query->hold && !query->consumer)
        usage_error("--hold needs --consumer");
    if (request.backwards && request.tags.count == 0)
        usage_error("--backwards needs --tag");
    if (request.backwards && (query->follow || query->consumer || query->system))
        usage_error("--backwards cannot go with --follow, --consumer or --system");
    query->tags = request.tags.tags;
    query->tag_count = request.tags.count;
    if (query->until && query->until <= system_wall())
        query->follow = false;

    cutlog *log = open_client(&request.flags);
    if (!log)
        return EXIT_FAILED;
    if (query->consumer)
        stop_gently();
    int status = (request.backwards ? read_backwards : read_log)(log, &request);
    cutlog_close(log);
    return status;
}

const struct command read_command = {
    "read", "Print records, a line each, in the log's order",
    "Usage: cutlog read [TOPIC] [OPTION]...\n"
    "\n"
    "Reads up to the tail as it was at the start. With no topic, reads them all.\n"
    "\n"
    "  --from POSITION      Start here (default: the first that is not trimmed)\n"
    "  --limit N            Stop after N records\n"
    "  --since TIME         Start at this time: RFC 3339, a date (in UTC), or an age such as 10m\n"
    "  --until TIME         Stop before this time\n"
    "  --tag TAG            Only records with this tag; if given again, with all of them\n"
    "  --backwards          With --tag: newest first, from the tail or down from --from\n"
    "  --follow             Keep waiting for new records, through any outage\n"
    "  --consumer NAME      Go on from where this consumer left off; --from counts only the first\n"
    "                       time. One reader of a name is active, and the others stand by. After\n"
    "                       a crash, the last second's records may be printed again\n"
    "  --hold               From now on, refuse trims that would pass the consumer\n"
    "  --system             Include the topics that start with $\n"
    "  --json               Print position, time, topic, tags, and data or "
    "data_base64\n" CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog read orders --tag order:17\n"
    "  cutlog read orders --tag order:17 --backwards --limit 1\n"
    "  cutlog read logs/app --since 10m --follow\n"
    "  cutlog read orders --consumer billing --hold --follow\n"
    "  cutlog read --from 42 --limit 1 --json\n",
    run};
