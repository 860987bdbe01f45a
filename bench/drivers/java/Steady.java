import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.clients.producer.Producer;

/**
 * The open loop: records fall due at a fixed rate, and latency runs from when each was due. A
 * record carries that time in its first bytes, for the follower.
 */
final class Steady
{
    /** The kernel's timer slack adds 50 us, which makes a tick of 100. */
    private static final long SLEEP_NS = 50_000;

    private final Latencies appends = new Latencies(), deliveries = new Latencies();
    private volatile long deliveryDeadline = Long.MAX_VALUE;
    private double recordsPerSecond;

    /** Sends nothing after the end, which bounds the run if Kafka falls behind. */
    private void send(Job job, Producer<byte[], byte[]> producer, long duration)
    {
        long gap = (long)(1e9 / job.number("rate")), start = System.nanoTime();
        for (long number = 0, now; (now = System.nanoTime()) < start + duration;) {
            long due = start + number * gap;
            if (due > now) {
                LockSupport.parkNanos(SLEEP_NS);
                continue;
            }
            byte[] payload = job.payload(number++);
            ByteBuffer.wrap(payload).putLong(due);
            producer.send(job.record(payload), (metadata, error) -> {
                Driver.check(error);
                appends.addSince(due);
            });
        }
        producer.flush();
        recordsPerSecond = appends.count() * 1e9 / (System.nanoTime() - start);
        deliveryDeadline = System.nanoTime() + Driver.PATIENCE_NS;
    }

    private void follow(Consumer<ByteBuffer, ByteBuffer> consumer)
    {
        while (deliveryDeadline == Long.MAX_VALUE || deliveries.count() != appends.count()) {
            if (System.nanoTime() > deliveryDeadline)
                throw new IllegalStateException("the follower got " + deliveries.count() +
                                                " records of " + appends.count());
            for (var record : consumer.poll(Duration.ofMillis(100)))
                deliveries.addSince(record.value().getLong());
        }
    }

    static Map<String, Double> measure(Job job) throws InterruptedException
    {
        var figures = new HashMap<String, Double>();
        try (var producer = job.producer(); var consumer = job.consumer(job.partitions())) {
            for (String phase : new String[] {"warm_up", "seconds"}) {
                var load = new Steady();
                var follower = new Thread(() -> load.follow(consumer));
                follower.start();
                load.send(job, producer, job.nanoseconds(phase));
                follower.join();
                figures.put("records_per_s", load.recordsPerSecond);
                load.appends.report("", figures);
                load.deliveries.report("delivery_", figures);
            }
        }
        return figures;
    }
}
