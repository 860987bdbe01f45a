import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Semaphore;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.Producer;

/** The closed loop: a fixed number of appends in flight, or as many as the client will buffer. */
final class Closed
{
    private final Job job;
    private final Latencies latencies = new Latencies();
    private final Semaphore lanesEnded = new Semaphore(0);
    private final long deadline;

    private Closed(Job job, long duration)
    {
        this.job = job;
        deadline = System.nanoTime() + duration;
    }

    private long runFlatOut(Producer<byte[], byte[]> producer)
    {
        Callback callback = (metadata, error) -> Driver.check(error);
        long sent = 0;
        while (sent % 64 != 0 || System.nanoTime() < deadline)
            producer.send(job.record(job.payload(sent++)), callback);
        producer.flush();
        return sent;
    }

    /** A lane makes its next append from the callback of the last, with no thread to wake. */
    private void continueLane(Producer<byte[], byte[]> producer, long number)
    {
        long sent = System.nanoTime();
        if (sent >= deadline) {
            lanesEnded.release();
            return;
        }
        producer.send(job.record(job.payload(number)), (metadata, error) -> {
            Driver.check(error);
            latencies.addSince(sent);
            continueLane(producer, metadata.offset());
        });
    }

    /** Returns the number of records, once all are acknowledged. */
    private long run(List<Producer<byte[], byte[]>> producers)
    {
        if (!job.has("in_flight"))
            return producers.parallelStream().mapToLong(this::runFlatOut).sum();
        int lanes = producers.size() * (int)job.number("in_flight");
        for (int lane = 0; lane < lanes; lane++)
            continueLane(producers.get(lane % producers.size()), lane);
        lanesEnded.acquireUninterruptibly(lanes);
        return latencies.count();
    }

    static Map<String, Double> measure(Job job)
    {
        var producers = new ArrayList<Producer<byte[], byte[]>>();
        while (producers.size() < job.number("clients"))
            producers.add(job.producer());
        long warm = new Closed(job, job.nanoseconds("warm_up")).run(producers);
        var load = new Closed(job, job.nanoseconds("seconds"));
        long start = System.nanoTime(), count = load.run(producers);
        var figures = new HashMap<String, Double>();
        figures.put("records_per_s", count * 1e9 / (System.nanoTime() - start));
        figures.put("stored", (double)(warm + count));
        if (job.has("in_flight"))
            load.latencies.report("", figures);
        producers.forEach(Producer::close);
        return figures;
    }
}
