package soak;

import java.lang.ref.Cleaner;
import java.lang.ref.SoftReference;
import java.util.Map;
import java.util.WeakHashMap;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Ordinary code: streams, strings, weak references and stack traces, with many short calls. */
final class Library extends Activity {
    private static final Cleaner CLEANER = Cleaner.create();

    private static volatile Object sink;

    private final Map<Object, Object> cache = new WeakHashMap<>();

    Library() {
        super(8);
    }

    @Override
    void step(int round) {
        Map<String, Needle> byName = Stream.of(0, 1, 2, 3, 4, 5, 6, 7)
                .map(this::plant)
                .collect(Collectors.toMap(needle -> "needle " + needle.serial, Function.identity()));
        String names = String.join(",", byName.keySet());
        if (round % 64 == 0) {
            cache.put(names.intern(), new SoftReference<>(new int[4]));
            CLEANER.register(names, () -> sink = null);
        }
        if (round % 256 == 0) {
            sink = Thread.getAllStackTraces();
            sink = StackWalker.getInstance().walk(Stream::count);
        }
        for (String name : names.split(",")) {
            release(byName.get(name));
        }
    }
}
