#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "cli/command.h"

static const struct command *const commands[] = {
    &dev_command,
    &init_command,
    &serve_command,
    &append_command,
    &read_command,
    &trim_command,
    &events_append_command,
    &events_read_command,
    &events_head_command,
    &events_upstream_command,
    &events_save_command,
    &events_load_command,
    &file_put_command,
    &file_get_command,
    &file_list_command,
    &file_delete_command,
    &status_command,
    &topic_list_command,
    &topic_info_command,
    &topic_set_command,
    &topic_archive_command,
    &topic_snapshot_command,
    &topic_delete_command,
    &topic_drop_command,
    &extent_list_command,
    &partition_list_command,
    &partition_split_command,
    &partition_merge_command,
    &partition_move_command,
    &node_add_command,
    &node_replace_command,
    &node_drain_command,
    &node_remove_command,
    &node_promote_command,
    &node_demote_command,
    &shard_add_command,
    &shard_finalize_command,
    &shard_list_command,
    &consumer_list_command,
    &consumer_seek_command,
    &consumer_release_command,
    &consumer_delete_command,
    &bench_append_command,
    &bench_cuts_command,
    &bench_failover_command,
    NULL,
};

static bool has_first_word(const struct command *command, const char *word)
{
    size_t length = strcspn(command->name, " ");
    return strlen(word) == length && strncmp(word, command->name, length) == 0;
}

/* Those that start with the word `group`, or all if that is NULL. */
static void list_commands(FILE *out, const char *group)
{
    for (size_t i = 0; commands[i]; i++)
        if (!group || has_first_word(commands[i], group))
            fprintf(out, "  %-18s%s\n", commands[i]->name, commands[i]->summary);
}

static bool asks_for_help(const char *word)
{
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static void print_help(FILE *out)
{
    fputs("cutlog: a durable, totally ordered, sharded log.\n\n"
          "Usage: cutlog COMMAND [OPTION]...\n\nCommands:\n",
          out);
    list_commands(out, NULL);
    fputs("\nExamples:\n"
          "  cutlog dev &\n"
          "  echo hello | cutlog append greetings\n"
          "  cutlog read greetings\n\n"
          "`cutlog COMMAND --help` has the options.\n"
          "Exit status: 0 done, 1 failed, 2 wrong usage, 3 a condition did not hold.\n",
          out);
}

/* How many of the words name this command: none, one, or two as in "bench append". */
static int words_matched(const struct command *command, int argc, char **argv)
{
    if (!has_first_word(command, argv[0]))
        return 0;
    const char *space = strchr(command->name, ' ');
    if (!space)
        return 1;
    return argc > 1 && strcmp(argv[1], space + 1) == 0 ? 2 : 0;
}

/* For a first word such as "node", without a second that makes it a command. */
static int explain_group(const struct command *example, const char *group, const char *second)
{
    bool is_wanted = second && asks_for_help(second);
    FILE *out = is_wanted ? stdout : stderr;
    if (second && second[0] != '-')
        failure("unknown command \"%s %s\"", group, second);
    fprintf(out, "Usage: cutlog %s COMMAND [OPTION]...\n\nCommands:\n", group);
    list_commands(out, group);
    fprintf(out, "\nExample:\n  cutlog %s --help\n", example->name);
    return finish_output(is_wanted ? EXIT_DONE : EXIT_USAGE);
}

/* The client options may come before the command. Returns where that is. */
static int find_command(int argc, char **argv)
{
    int at = 1;
    while (at < argc && strncmp(argv[at], "--", 2) == 0)
        at += strcmp(argv[at], "--url") == 0 || strcmp(argv[at], "--timeout") == 0 ? 2 : 1;
    return at;
}

/* With one of them closed, the first file opened would get its number, and its output. Each is
 * opened the wrong way round, so that using it still fails. */
static void occupy_standard_streams(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0 && errno == EBADF)
            (void)open("/dev/null", fd == STDIN_FILENO ? O_WRONLY : O_RDONLY);
}

int main(int argc, char **argv)
{
    occupy_standard_streams();
    if (argc < 2) {
        print_help(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(argv[1], "--version") == 0) {
        puts("cutlog " CUTLOG_VERSION);
        return finish_output(EXIT_DONE);
    }
    if (strcmp(argv[1], "help") == 0 && argc > 2) {
        memmove(argv + 1, argv + 2, (size_t)(argc - 2) * sizeof *argv);
        argv[argc - 1] = "--help";
    }
    if (asks_for_help(argv[1]) || strcmp(argv[1], "help") == 0) {
        print_help(stdout);
        return finish_output(EXIT_DONE);
    }

    int at = find_command(argc, argv);
    if (at >= argc)
        usage_error("expected a command, not \"%s\"", argv[1]);
    for (size_t i = 0; commands[i]; i++) {
        int words = words_matched(commands[i], argc - at, argv + at);
        if (words == 0)
            continue;
        memmove(argv + words, argv, (size_t)at * sizeof *argv);
        current_command = commands[i];
        return current_command->run(argc - words, argv + words);
    }
    for (size_t i = 0; commands[i]; i++)
        if (has_first_word(commands[i], argv[at]))
            return explain_group(commands[i], argv[at], argv[at + 1]);
    usage_error("unknown command \"%s\"", argv[at]);
}
