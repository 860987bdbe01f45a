import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.Executors;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.TopicPartition;

/** Reads a whole topic, with a consumer and a thread for each partition. */
final class Read implements Callable<Long>
{
    private final Consumer<ByteBuffer, ByteBuffer> consumer;
    private final long end;
    private final int size;

    private Read(Job job, TopicPartition partition)
    {
        consumer = job.consumer(List.of(partition));
        end = consumer.endOffsets(List.of(partition)).get(partition);
        size = job.size;
    }

    @Override public Long call()
    {
        long count = 0;
        while (count < end) {
            var records = consumer.poll(Duration.ofNanos(Driver.PATIENCE_NS));
            if (records.isEmpty())
                throw new IllegalStateException("the read stalled");
            for (var record : records)
                if (record.value().remaining() != size)
                    throw new IllegalStateException("read a record of the wrong size");
            count += records.count();
        }
        return count;
    }

    static Map<String, Double> measure(Job job) throws Exception
    {
        var reads = job.partitions().stream().map(partition -> new Read(job, partition)).toList();
        var threads = Executors.newCachedThreadPool();
        long count = 0, start = System.nanoTime();
        for (var result : threads.invokeAll(reads))
            count += result.get();
        double seconds = (System.nanoTime() - start) / 1e9;
        threads.shutdown();
        reads.forEach(read -> read.consumer.close());
        if (count != job.number("stored"))
            throw new IllegalStateException("read " + count + " records of " + job.text("stored"));
        return Map.of("records_per_s", count / seconds);
    }
}
