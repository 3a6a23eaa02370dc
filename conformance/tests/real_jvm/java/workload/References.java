package workload;

import java.lang.ref.PhantomReference;
import java.lang.ref.ReferenceQueue;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.List;

/** Objects that only a Reference holds, which the JVM's histogram counts until they are cleared. */
final class References {
    private static final int EACH = 10;
    private static final ReferenceQueue<Object> QUEUE = new ReferenceQueue<>();
    private static final List<Object> ALL = new ArrayList<>();

    private References() {}

    static final class Soft {}

    static final class Weak {}

    static final class Phantom {}

    static final class Finalizable {
        static int finalized;

        @Override
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() {
            finalized++;
        }
    }

    static void create() {
        ALL.clear();
        for (int i = 0; i < EACH; i++) {
            ALL.add(new SoftReference<>(new Soft()));
            ALL.add(new WeakReference<>(new Weak()));
            ALL.add(new PhantomReference<>(new Phantom(), QUEUE));
            new Finalizable();
        }
    }
}
