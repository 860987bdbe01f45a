#include <inttypes.h>
#include <poll.h>
#include <unistd.h>

#include "base/macros.h"
#include "cli/command.h"
#include "cli/record_json.h"
#include "cli/units.h"
#include "runtime/system.h"

enum { GAPS_NAMED_MAX = 5, CHECK_OUTPUT_MS = 250 };

struct request {
    struct client_flags flags;
    struct tag_list tags;
    cutlog_query query;
    uint64_t limit;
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

/* A quiet log gives no write by which to learn that the pipe's reader has gone. */
static bool output_is_open(void)
{
    struct pollfd output = {.fd = STDOUT_FILENO};
    return poll(&output, 1, 0) <= 0;
}

/* Ends early if nothing more can be printed. */
static cutlog_status next_record(cutlog_subscription *subscription, cutlog_record *record)
{
    cutlog_status status = cutlog_next(subscription, record, 0);
    while (status == CUTLOG_TIMEOUT)
        status = fflush(stdout) == 0 && output_is_open()
                     ? cutlog_next(subscription, record, CHECK_OUTPUT_MS)
                     : CUTLOG_END;
    return status;
}

static int print_records(cutlog_subscription *subscription, const struct request *request)
{
    static char buffer[256 * KIB];
    setvbuf(stdout, buffer, _IOFBF, sizeof buffer);
    struct gaps gaps = {0};
    cutlog_record record;
    for (uint64_t printed = 0; printed < request->limit && !ferror_unlocked(stdout);) {
        cutlog_status status = next_record(subscription, &record);
        if (status == CUTLOG_END)
            break;
        if (status == CUTLOG_GAP) {
            note_gap(&gaps, &record);
        } else if (status == CUTLOG_OK) {
            (request->flags.json ? print_record_as_json : print_record)(&record);
            printed++;
        } else {
            return failure("%s", cutlog_error());
        }
    }
    if (gaps.count > GAPS_NAMED_MAX)
        fprintf(stderr, "cutlog: in all, %" PRIu64 " trimmed positions in %" PRIu64 " gaps\n",
                gaps.positions, gaps.count);
    return finish_output(EXIT_DONE);
}

static cutlog_subscription *subscribe(cutlog *log, const cutlog_query *query)
{
    cutlog_subscription *subscription;
    while (cutlog_subscribe(log, query, &subscription) == CUTLOG_UNAVAILABLE && query->follow)
        fprintf(stderr, "cutlog: still waiting: %s\n", cutlog_error());
    return subscription;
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
        query->follow |= option == 'F';
        query->system |= option == 'S';
    }
    query->topic = next_operand(argc, argv);
    expect_no_more_operands(argc, argv);
    query->tags = request.tags.tags;
    query->tag_count = request.tags.count;
    if (query->until && query->until <= system_wall())
        query->follow = false;

    cutlog *log = open_client(&request.flags);
    if (!log)
        return EXIT_FAILED;
    cutlog_subscription *subscription = subscribe(log, query);
    int status =
        subscription ? print_records(subscription, &request) : failure("%s", cutlog_error());
    cutlog_unsubscribe(subscription);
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
    "  --follow             Keep waiting for new records, through any outage\n"
    "  --system             Include the topics that start with $\n"
    "  --json               Print position, time, topic, tags, and data or "
    "data_base64\n" CLIENT_HELP "\n"
    "Examples:\n"
    "  cutlog read orders --tag order:17\n"
    "  cutlog read logs/app --since 10m --follow\n"
    "  cutlog read --from 42 --limit 1 --json\n",
    run};
