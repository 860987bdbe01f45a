import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.OffsetSpec;
import org.apache.kafka.common.errors.InvalidReplicationFactorException;
import org.apache.kafka.common.errors.RetriableException;

/**
 * Drives Kafka: Driver ADDRESS... Reads one job a line, and answers each with a line of JSON.
 * bench/peers/driver.py describes the jobs. Any error ends the program.
 */
final class Driver
{
    static final long PATIENCE_NS = 60_000_000_000L;

    private static Thread background;

    /** Halts, since Kafka's client only logs what a callback throws. */
    static void check(Throwable error)
    {
        if (error == null)
            return;
        error.printStackTrace();
        Runtime.getRuntime().halt(1);
    }

    private interface Attempt
    {
        void run() throws Exception;
    }

    /** Retries while the brokers are still registering, or learning of a topic. */
    private static void await(Attempt attempt) throws Exception
    {
        for (long deadline = System.nanoTime() + PATIENCE_NS;; Thread.sleep(50)) {
            try {
                attempt.run();
                return;
            } catch (ExecutionException error) {
                boolean isEarly = error.getCause() instanceof RetriableException ||
                                  error.getCause() instanceof InvalidReplicationFactorException;
                if (!isEarly || System.nanoTime() > deadline)
                    throw error;
            }
        }
    }

    private static void create(Admin admin, Job job) throws Exception
    {
        var topic = new NewTopic(job.topic, job.partitions().size(), (short)3);
        topic.configs(job.settings("topic."));
        await(() -> admin.createTopics(List.of(topic)).all().get());
        await(() -> admin.describeTopics(List.of(job.topic)).allTopicNames().get());
        for (var partition : job.partitions())
            await(() -> admin.listOffsets(Map.of(partition, OffsetSpec.latest())).all().get());
    }

    /** A replica that fell out of sync would have spared the producer a copy. */
    private static void checkCopies(Admin admin, Job job) throws Exception
    {
        var topic = admin.describeTopics(List.of(job.topic)).allTopicNames().get().get(job.topic);
        if (topic.partitions().stream().anyMatch(partition -> partition.isr().size() != 3))
            throw new IllegalStateException("a replica is out of sync: " + topic);
    }

    /** The latest offset is the high-water mark, up to which records are acknowledged. */
    private static double count(Admin admin, Job job) throws Exception
    {
        var latest = job.partitions().stream().collect(
            Collectors.toMap(partition -> partition, partition -> OffsetSpec.latest()));
        var ends = admin.listOffsets(latest).all().get().values();
        return ends.stream().mapToLong(end -> end.offset()).sum();
    }

    private static Map<String, Double> run(Admin admin, Job job) throws Exception
    {
        switch (job.text("op")) {
        case "append":
            create(admin, job);
            var figures = job.has("rate") ? Steady.measure(job) : Closed.measure(job);
            checkCopies(admin, job);
            return figures;
        case "read":
            return Read.measure(job);
        case "start":
            create(admin, job);
            background = new Thread(() -> Closed.measure(job));
            background.start();
            return Map.of();
        case "count":
            return Map.of("records", count(admin, job));
        case "finish":
            background.join();
            checkCopies(admin, job);
            return Map.of();
        case "drop":
            admin.deleteTopics(List.of(job.topic)).all().get();
            return Map.of();
        default:
            throw new IllegalArgumentException("unknown job: " + job.text("op"));
        }
    }

    private static String json(Map<String, Double> figures)
    {
        return figures.entrySet()
            .stream()
            .map(figure -> '"' + figure.getKey() + "\": " + figure.getValue())
            .collect(Collectors.joining(", ", "{", "}"));
    }

    public static void main(String[] addresses) throws Exception
    {
        Thread.setDefaultUncaughtExceptionHandler((thread, error) -> check(error));
        String servers = String.join(",", addresses);
        var lines = new BufferedReader(new InputStreamReader(System.in));
        try (var admin = Admin.create(Map.of("bootstrap.servers", servers))) {
            for (String line; (line = lines.readLine()) != null;)
                System.out.println(json(run(admin, new Job(servers, line))));
        }
    }
}
