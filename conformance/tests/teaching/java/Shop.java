import java.lang.ref.SoftReference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;

/** A service whose memory lies in a map, a long list, a soft cache and a thread's local. */
public final class Shop {
    record Line(String article, int count) {}

    record Order(long id, List<Line> lines) {}

    static final Map<Long, Order> orders = new ConcurrentHashMap<>();
    static final List<String> audit = new LinkedList<>();
    static final Map<Long, SoftReference<int[]>> pictures = new HashMap<>();
    static final Object[] tables = {new long[300_000], null, null};
    static final CountDownLatch never = new CountDownLatch(1);
    static volatile Object sink;

    private Shop() {}

    static void hold(Object local) {
        try {
            never.await();
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
        sink = local;
    }

    public static void main(String[] arguments) {
        for (long id = 0; id < 30_000; id++) {
            List<Line> lines = new ArrayList<>(List.of(new Line("a" + id, 1), new Line("b" + id, 2)));
            orders.put(id, new Order(id, lines));
            audit.add("order " + id);
            if (id % 200 == 0) {
                pictures.put(id, new SoftReference<>(new int[3000]));
            }
            sink = new byte[400];
        }
        new Thread(() -> hold(new double[200_000]), "report writer").start();
        for (int i = 0; i < 100; i++) {
            Thread.ofVirtual().start(() -> hold(new byte[500]));
        }
        System.gc();
        System.out.println("ready");
        hold(null);
    }
}
