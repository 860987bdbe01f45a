/* A projection: counts a topic's records by tag, each exactly once, however often it is killed.
 * One file holds the counts and their position, and is replaced in one step.
 *
 *   cc count_tags.c $(pkg-config --cflags --libs cutlog) -o count_tags
 *   ./count_tags orders tally counts.txt --follow &
 *   echo tea | cutlog append orders --tag shop:3
 *
 * Another with the same consumer's name, and a file of its own, stands by.
 */
#include <cutlog.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { TAGS_MAX = 4096, PATH_BYTES = 4096 };

struct count {
    char tag[256];
    uint64_t records;
};

struct projection {
    const char *path;
    struct count counts[TAGS_MAX];
    size_t tag_count;
};

static volatile sig_atomic_t is_interrupted;

static bool complain(const char *about, const char *problem)
{
    fprintf(stderr, "count_tags: %s: %s\n", about, problem);
    return false;
}

static bool add(struct projection *projection, const char *tag, uint64_t records)
{
    size_t i = 0;
    while (i < projection->tag_count && strcmp(projection->counts[i].tag, tag) != 0)
        i++;
    if (i == TAGS_MAX)
        return complain(tag, "there are too many tags");
    struct count *count = &projection->counts[i];
    if (i == projection->tag_count) {
        snprintf(count->tag, sizeof count->tag, "%s", tag);
        count->records = 0;
        projection->tag_count++;
    }
    count->records += records;
    return true;
}

static bool apply(void *context, const cutlog_record *record)
{
    for (size_t i = 0; i < record->tag_count; i++)
        if (!add(context, record->tags[i], 1))
            return false;
    return true;
}

/* The position, then a line "RECORDS LENGTH:TAG" for each tag, which may have any byte but NUL. */
static bool parse(struct projection *projection, FILE *file, uint64_t *position)
{
    if (fscanf(file, "position %" SCNu64, position) != 1)
        return false;
    uint64_t records;
    for (size_t length; fscanf(file, "%" SCNu64 " %zu:", &records, &length) == 2;) {
        char tag[sizeof projection->counts->tag] = "";
        if (length >= sizeof tag || fread(tag, 1, length, file) != length ||
            !add(projection, tag, records))
            return false;
    }
    return feof(file);
}

static bool restore(void *context, uint64_t *position)
{
    struct projection *projection = context;
    projection->tag_count = 0;
    *position = 0;
    FILE *file = fopen(projection->path, "r");
    if (!file)
        return errno == ENOENT || complain(projection->path, strerror(errno));
    bool ok = parse(projection, file, position);
    fclose(file);
    return ok || complain(projection->path, "this is not a file of counts");
}

static bool write_counts(const struct projection *projection, const char *path, uint64_t position)
{
    FILE *file = fopen(path, "w");
    if (!file)
        return false;
    fprintf(file, "position %" PRIu64 "\n", position);
    for (size_t i = 0; i < projection->tag_count; i++) {
        const struct count *count = &projection->counts[i];
        fprintf(file, "%" PRIu64 " %zu:%s\n", count->records, strlen(count->tag), count->tag);
    }
    bool ok = fflush(file) == 0 && !ferror(file) && fsync(fileno(file)) == 0;
    return fclose(file) == 0 && ok;
}

static bool sync_directory_of(char *path)
{
    int directory = open(dirname(path), O_RDONLY);
    if (directory < 0)
        return false;
    bool ok = fsync(directory) == 0;
    return close(directory) == 0 && ok;
}

static bool checkpoint(void *context, uint64_t position)
{
    const struct projection *projection = context;
    char draft[PATH_BYTES];
    snprintf(draft, sizeof draft, "%s.new", projection->path);
    return (write_counts(projection, draft, position) && rename(draft, projection->path) == 0 &&
            sync_directory_of(draft)) ||
           complain(projection->path, strerror(errno));
}

static void report(void *context, const cutlog_standing *standing)
{
    (void)context;
    if (standing->outage)
        printf("waiting: %s\n", standing->outage);
    else if (standing->is_active)
        printf("position %" PRIu64 ", lag %" PRIu64 "\n", standing->position, standing->lag);
    else
        puts("standing by");
    fflush(stdout);
}

static void on_signal(int number)
{
    signal(number, SIG_DFL); /* A second one does not wait. */
    is_interrupted = 1;
}

static bool should_stop(void *context)
{
    (void)context;
    return is_interrupted;
}

int main(int argc, char **argv)
{
    bool follow = argc == 5 && strcmp(argv[4], "--follow") == 0;
    if (argc != 4 && !follow) {
        fputs("Usage: count_tags TOPIC CONSUMER FILE [--follow]\n", stderr);
        return 2;
    }
    signal(SIGINT, on_signal);
    signal(SIGTERM, on_signal);

    static struct projection projection;
    projection.path = argv[3];
    cutlog_query query = {.topic = argv[1], .consumer = argv[2], .hold = true, .follow = follow};
    cutlog_handlers handlers = {.context = &projection,
                                .restore = restore,
                                .apply = apply,
                                .checkpoint = checkpoint,
                                .checkpoint_ms = 20, /* A state this small is cheap to save. */
                                .report = report,
                                .should_stop = should_stop};
    cutlog *log;
    cutlog_status status = cutlog_open(NULL, NULL, &log);
    if (status == CUTLOG_OK)
        status = cutlog_consume(log, &query, &handlers);
    if (status != CUTLOG_OK)
        fprintf(stderr, "count_tags: %s\n", cutlog_error());
    cutlog_close(log);
    return status != CUTLOG_OK;
}
