package workload;

import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/** A heap that is small beside its classes and stacks. It needs virtual threads. */
final class Crowd extends ClassLoader {
    private static final int CLASSES = 20_000;
    private static final int THREADS = 2_000;
    private static final int VIRTUAL_THREADS = 100_000;
    private static final int DEPTH = 10;

    private Crowd() {}

    /** Each class is a copy of this one, with other digits in its name. */
    public static final class Member00000 {
        Object first;
        long second;

        public Member00000() {}
    }

    static Object gather() throws IOException, ReflectiveOperationException {
        List<Object> all = new Crowd().oneOfEachClass();
        CountDownLatch asleep = new CountDownLatch(THREADS + VIRTUAL_THREADS);
        Runnable task = () -> sleep(DEPTH, asleep);
        for (int i = 0; i < THREADS; i++) {
            Thread thread = new Thread(null, task, "sleeper-" + i, 256 << 10);
            thread.setDaemon(true);
            thread.start();
        }
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        for (int i = 0; i < VIRTUAL_THREADS; i++) {
            all.add(start.invoke(null, task));
        }
        while (asleep.getCount() > 0) {
            LockSupport.parkNanos(1_000_000);
        }
        return all;
    }

    private List<Object> oneOfEachClass() throws IOException, ReflectiveOperationException {
        String model;
        try (InputStream in = Crowd.class.getResourceAsStream("Crowd$Member00000.class")) {
            model = new String(in.readAllBytes(), StandardCharsets.ISO_8859_1);
        }
        List<Object> instances = new ArrayList<>();
        for (int i = 1; i <= CLASSES; i++) {
            String copy = model.replace("Member00000", String.format("Member%05d", i));
            byte[] bytes = copy.getBytes(StandardCharsets.ISO_8859_1);
            instances.add(defineClass(null, bytes, 0, bytes.length).getConstructor().newInstance());
        }
        return instances;
    }

    private static int sleep(int depth, CountDownLatch asleep) {
        int[] held = {depth};
        if (depth > 0) {
            return sleep(depth - 1, asleep) + held[0];
        }
        asleep.countDown();
        while (true) {
            LockSupport.park();
        }
    }
}
