/* The cut benchmark's points as text, JSON, CSV and a plot. Each says that it is emulated. */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/macros.h"
#include "cli/bench/cuts.h"
#include "cli/bench/plot.h"
#include "cli/command.h"

#define FIGURE(name) offsetof(struct cuts_figures, name)

static const struct {
    const char *name;
    size_t offset;
} figures[] = {
    {"cuts_per_s", FIGURE(cuts_per_s)},
    {"reports_per_s", FIGURE(reports_per_s)},
    {"emulated_writes_per_s", FIGURE(writes_per_s)},
    {"p50_us", FIGURE(p50_us)},
    {"p99_us", FIGURE(p99_us)},
    {"bytes_up_per_cut", FIGURE(bytes_up_per_cut)},
    {"bytes_down_per_cut", FIGURE(bytes_down_per_cut)},
    {"disk_bytes_per_cut", FIGURE(disk_bytes_per_cut)},
    {"cpu_us_per_cut", FIGURE(cpu_us_per_cut)},
    {"cpu_cores", FIGURE(cpu_cores)},
    {"generator_cores", FIGURE(generator_cores)},
};

static double figure_at(const struct cuts_point *point, size_t offset)
{
    double value;
    memcpy(&value, (const char *)&point->figures + offset, sizeof value);
    return point->error.code || !isfinite(value) ? NAN : value;
}

static const char *emulated_part(const struct cuts_point *point)
{
    return point->is_sequencer             ? "clients"
           : point->setup.emulates_servers ? "servers"
                                           : "aggregators";
}

static json_t *to_json(const struct cuts_point *point)
{
    const struct cuts_setup *setup = &point->setup;
    json_t *object = json_pack(
        "{ss ss sI sI sI sI sf sI sI sI}", "system", point->is_sequencer ? "sequencer" : "cutlog",
        "emulated", emulated_part(point), "shards", (json_int_t)setup->shards, "servers",
        (json_int_t)setup->servers, "fan_out", (json_int_t)setup->fan_out, "depth",
        (json_int_t)setup->depth, "interval_us", (double)setup->interval / MICROSECOND, "writes",
        (json_int_t)setup->writes, "part", (json_int_t)setup->part + 1, "parts",
        (json_int_t)setup->parts);
    for (size_t i = 0; i < LENGTH(figures); i++) {
        double value = round(figure_at(point, figures[i].offset) * 1000) / 1000;
        json_object_set_new(object, figures[i].name, isnan(value) ? json_null() : json_real(value));
    }
    json_object_set_new(object, "error",
                        point->error.code ? json_string(point->error.message) : json_null());
    return object;
}

static void print_text(const struct cuts_point *point)
{
    const struct cuts_setup *setup = &point->setup;
    const struct cuts_figures *got = &point->figures;
    printf("%s, with emulated %s: %" PRIu64 " shards of %" PRIu64 " at %" PRIu64
           " writes/s, fan-out %" PRIu64 ", depth %" PRIu64 ", every %g ms\n",
           point->is_sequencer ? "sequencer" : "cutlog", emulated_part(point), setup->shards,
           setup->servers, setup->writes, setup->fan_out, setup->depth,
           (double)setup->interval / MILLISECOND);
    if (point->error.code)
        return;
    if (setup->parts > 1)
        printf("  as generator %" PRIu64 " of %" PRIu64 ":\n", setup->part + 1, setup->parts);
    printf("  %.0f emulated writes/s; from a tick to its positions, p50 %.0f us, p99 %.0f us\n",
           got->writes_per_s, got->p50_us, got->p99_us);
    if (!point->is_sequencer)
        printf("  %.0f cuts/s from %.0f reports/s; a cut takes %.0f bytes up and %.0f down\n",
               got->cuts_per_s, got->reports_per_s, got->bytes_up_per_cut, got->bytes_down_per_cut);
    if (isfinite(got->cpu_us_per_cut))
        printf("  the real nodes spend %.0f us of CPU and write %.0f bytes for each\n",
               got->cpu_us_per_cut, got->disk_bytes_per_cut);
    if (isfinite(got->cpu_cores))
        printf("  they use %.2f cores, and the generator %.2f\n", got->cpu_cores,
               got->generator_cores);
}

void cuts_print(const struct cuts_point *point, bool json)
{
    if (json)
        print_json(to_json(point));
    else
        print_text(point);
    fflush(stdout);
}

/* No column holds text from outside: an error's is left out, and its figures are empty. */
static void write_csv_row(FILE *out, const struct cuts_point *point, bool is_header)
{
    json_t *object = to_json(point), *value;
    const char *name, *separator = "";
    json_object_del(object, "error");
    json_object_foreach(object, name, value)
    {
        fputs(separator, out);
        separator = ",";
        if (is_header || json_is_string(value))
            fputs(is_header ? name : json_string_value(value), out);
        else if (json_is_number(value))
            fprintf(out, "%.15g", json_number_value(value));
    }
    fputc('\n', out);
    json_decref(object);
}

void cuts_write_csv(FILE *out, const cuts_points *points)
{
    vector_each (point, points) {
        if (point == points->items)
            write_csv_row(out, point, true);
        write_csv_row(out, point, false);
    }
}

struct curve {
    size_t panel;
    const char *name;
    bool is_sequencer;
    size_t offset;
    double unit;
    size_t colour;
};

static struct plot_line trace(const struct curve *curve, const cuts_points *points,
                              const struct cuts_parameter *swept)
{
    struct plot_line line = {curve->name, curve->colour};
    vector_each (point, points) {
        uint64_t setting;
        memcpy(&setting, (const char *)&point->setup + swept->offset, sizeof setting);
        if (point->is_sequencer == curve->is_sequencer)
            vector_push(&line.points,
                        (struct plot_point){(double)setting / (double)swept->unit,
                                            figure_at(point, curve->offset) / curve->unit});
    }
    return line;
}

void cuts_write_svg(FILE *out, const cuts_points *points, const struct cuts_parameter *swept)
{
    static const struct curve curves[] = {
        {0, "cutlog, p50", false, FIGURE(p50_us), 1000, 0},
        {0, "cutlog, p99", false, FIGURE(p99_us), 1000, 1},
        {0, "sequencer, p50", true, FIGURE(p50_us), 1000, 2},
        {1, "cutlog", false, FIGURE(writes_per_s), 1, 0},
        {1, "sequencer", true, FIGURE(writes_per_s), 1, 2},
        {2, "ordering layer", false, FIGURE(cpu_cores), 1, 0},
        {2, "its generator", false, FIGURE(generator_cores), 1, 3},
        {2, "sequencer", true, FIGURE(cpu_cores), 1, 2},
        {3, "ordering layer", false, FIGURE(cpu_us_per_cut), 1, 0},
    };
    struct plot_panel panels[] = {{"Latency under emulated load, ms"},
                                  {"Emulated writes a second, at that latency"},
                                  {"CPU, cores"},
                                  {"CPU for each cut, microseconds"}};
    for (size_t i = 0; i < LENGTH(curves); i++) {
        struct plot_line line = trace(&curves[i], points, swept);
        if (line.points.count > 0)
            vector_push(&panels[curves[i].panel].lines, line);
    }
    plot_write(out, swept->label, panels, LENGTH(panels));
    for (size_t i = 0; i < LENGTH(panels); i++) {
        vector_each (line, &panels[i].lines)
            vector_free(&line->points);
        vector_free(&panels[i].lines);
    }
}
