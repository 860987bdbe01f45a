import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/** One line of KEY=VALUE words. Keys under producer., consumer. and topic. are Kafka's own. */
final class Job
{
    private static final int POOL_BYTES = 1 << 20;

    private final Map<String, String> words = new HashMap<>();
    private final String servers;
    private final byte[][] payloads;
    final String topic;
    final int size;

    Job(String servers, String line)
    {
        for (String word : line.split(" "))
            words.put(word.split("=")[0], word.split("=")[1]);
        this.servers = servers;
        topic = text("log");
        size = (int)number("size");
        payloads = new byte[POOL_BYTES / size][size];
        var random = new Random();
        for (byte[] payload : payloads)
            random.nextBytes(payload);
    }

    boolean has(String key)
    {
        return words.containsKey(key);
    }

    String text(String key)
    {
        return words.get(key);
    }

    double number(String key)
    {
        return Double.parseDouble(text(key));
    }

    long nanoseconds(String key)
    {
        return (long)(number(key) * 1e9);
    }

    Map<String, String> settings(String prefix)
    {
        var settings = new HashMap<String, String>();
        for (String key : words.keySet())
            if (key.startsWith(prefix))
                settings.put(key.substring(prefix.length()), text(key));
        return settings;
    }

    private Map<String, Object> clientSettings(String prefix)
    {
        var settings = new HashMap<String, Object>(settings(prefix));
        settings.put("bootstrap.servers", servers);
        settings.put("enable.metrics.push", false);
        settings.put("metric.reporters", "");
        return settings;
    }

    byte[] payload(long number)
    {
        return payloads[(int)(number % payloads.length)];
    }

    ProducerRecord<byte[], byte[]> record(byte[] payload)
    {
        return new ProducerRecord<>(topic, payload);
    }

    List<TopicPartition> partitions()
    {
        return IntStream.range(0, (int)number("partitions"))
            .mapToObj(number -> new TopicPartition(topic, number))
            .toList();
    }

    KafkaProducer<byte[], byte[]> producer()
    {
        var bytes = new ByteArraySerializer();
        var producer = new KafkaProducer<>(clientSettings("producer."), bytes, bytes);
        producer.partitionsFor(topic); // A send from a callback could not wait for this.
        return producer;
    }

    /** Its records are views of the fetched bytes, which saves a copy. */
    KafkaConsumer<ByteBuffer, ByteBuffer> consumer(List<TopicPartition> partitions)
    {
        var views = new ByteBufferDeserializer();
        var consumer = new KafkaConsumer<>(clientSettings("consumer."), views, views);
        consumer.assign(partitions);
        consumer.seekToBeginning(partitions);
        partitions.forEach(consumer::position);
        return consumer;
    }
}
