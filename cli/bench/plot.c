#include "cli/bench/plot.h"

#include <math.h>
#include <stdbool.h>

#include "base/macros.h"

enum { WIDTH = 760, PANEL_HEIGHT = 230, LEFT = 64, RIGHT = 600, TOP = 36, BOTTOM = 200 };
enum { LINE_HEIGHT = 18, FOOT = 24 };

/* Values further apart than this get a logarithmic scale. */
#define LINEAR_RATIO_MAX 50

static const char *const colours[] = {"#0b6bcb", "#e8710a", "#188038", "#9334e6"};

struct scale {
    double low, high, step; /* Of the values, or of their logarithms. */
    bool is_logarithmic;
    double from, to; /* In the picture. */
};

static struct scale choose_scale(const struct plot_panel *panel, bool is_x, double from, double to)
{
    double low = INFINITY, high = 0;
    vector_each (line, &panel->lines) {
        vector_each (point, &line->points) {
            low = fmin(low, is_x ? point->x : point->y);
            high = fmax(high, is_x ? point->x : point->y);
        }
    }
    if (low > 0 && high / low > LINEAR_RATIO_MAX)
        return (struct scale){floor(log10(low)), ceil(log10(high)), 1, true, from, to};
    high = high > 0 ? high : 1;
    double decade = pow(10, floor(log10(high / 2)));
    double step = decade * (high / decade > 10 ? 5 : high / decade > 5 ? 2 : 1);
    return (struct scale){0, ceil(high / step) * step, step, false, from, to};
}

static double place(const struct scale *scale, double value)
{
    double fraction =
        ((scale->is_logarithmic ? log10(value) : value) - scale->low) / (scale->high - scale->low);
    return scale->from + fraction * (scale->to - scale->from);
}

static void write_number(FILE *out, double x, double y, const char *anchor, double value)
{
    static const char *const suffixes[] = {"", " k", " M", " G", " T"};
    size_t thousands = 0;
    for (; value >= 1000 && thousands + 1 < LENGTH(suffixes); thousands++)
        value /= 1000;
    fprintf(out, "<text x='%.1f' y='%.1f' text-anchor='%s'>%.3g%s</text>\n", x, y, anchor, value,
            suffixes[thousands]);
}

static void write_axis(FILE *out, const struct scale *scale, bool is_x)
{
    for (long i = 0; i <= lround((scale->high - scale->low) / scale->step); i++) {
        double tick = scale->low + (double)i * scale->step;
        double value = scale->is_logarithmic ? pow(10, tick) : tick, at = place(scale, value);
        if (is_x) {
            fprintf(out, "<path d='M%.1f %dV%d' stroke='#ddd'/>\n", at, TOP, BOTTOM);
            write_number(out, at, BOTTOM + LINE_HEIGHT, "middle", value);
        } else {
            fprintf(out, "<path d='M%d %.1fH%d' stroke='#ddd'/>\n", LEFT, at, RIGHT);
            write_number(out, LEFT - 6, at + 4, "end", value);
        }
    }
}

static void write_line(FILE *out, const struct plot_line *line, size_t number,
                       const struct scale *x, const struct scale *y)
{
    const char *colour = colours[line->colour % LENGTH(colours)];
    fprintf(out, "<g fill='%s'>\n<text x='%d' y='%zu'>%s</text>\n", colour, RIGHT + 12,
            TOP + 10 + number * LINE_HEIGHT, line->name);
    vector_each (point, &line->points) {
        if (isnan(point->y))
            continue;
        fprintf(out, "<circle cx='%.1f' cy='%.1f' r='3'/>\n", place(x, point->x),
                place(y, point->y));
        if (point > line->points.items && !isnan(point[-1].y))
            fprintf(out, "<path d='M%.1f %.1fL%.1f %.1f' stroke='%s' stroke-width='2'/>\n",
                    place(x, point[-1].x), place(y, point[-1].y), place(x, point->x),
                    place(y, point->y), colour);
    }
    fputs("</g>\n", out);
}

void plot_write(FILE *out, const char *x_label, const struct plot_panel *panels, size_t count)
{
    size_t height = count * PANEL_HEIGHT + FOOT;
    fprintf(out,
            "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%zu' "
            "font-family='sans-serif' font-size='13'>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            WIDTH, height);
    for (size_t i = 0; i < count; i++) {
        const struct plot_panel *panel = &panels[i];
        struct scale x = choose_scale(panel, true, LEFT, RIGHT);
        struct scale y = choose_scale(panel, false, BOTTOM, TOP);
        fprintf(out,
                "<g transform='translate(0 %zu)'>\n"
                "<text x='%d' y='%d' font-weight='bold'>%s</text>\n",
                i * PANEL_HEIGHT, LEFT, TOP - 12, panel->title);
        write_axis(out, &x, true);
        write_axis(out, &y, false);
        for (size_t line = 0; line < panel->lines.count; line++)
            write_line(out, &panel->lines.items[line], line, &x, &y);
        fputs("</g>\n", out);
    }
    fprintf(out, "<text x='%d' y='%zu' text-anchor='middle'>%s</text>\n</svg>\n",
            (LEFT + RIGHT) / 2, height - 10, x_label);
}
