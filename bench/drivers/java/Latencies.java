import java.util.Arrays;
import java.util.Map;

/** Every latency of a run, in nanoseconds. */
final class Latencies
{
    private long[] values = new long[1 << 20];
    private int count;

    synchronized void addSince(long start) {
        if (count == values.length)
            values = Arrays.copyOf(values, 2 * count);
        values[count++] = System.nanoTime() - start;
    }

    synchronized int count() {
        return count;
    }

    synchronized void report(String prefix, Map<String, Double> figures) {
        Arrays.sort(values, 0, count);
        figures.put(prefix + "p50_us", values[count / 2] / 1e3);
        figures.put(prefix + "p99_us", values[(int)(count * 0.99)] / 1e3);
    }
}
