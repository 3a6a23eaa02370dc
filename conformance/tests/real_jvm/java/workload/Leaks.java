package workload;

import java.io.IOException;
import java.lang.ref.Reference;
import java.lang.ref.SoftReference;
import java.lang.ref.WeakReference;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.LinkedList;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentLinkedQueue;

/** The usual ways to leak. It prints "ready", and "done" after as much again for each byte of input. */
public final class Leaks {
    static final int ROUND = 1000;
    static final Map<Integer, InMap> MAP = new HashMap<>();
    static final Map<Integer, InTree> TREE = new TreeMap<>();
    static final Queue<InQueue> QUEUE = new ConcurrentLinkedQueue<>();
    static final List<InBoth> FIRST = new LinkedList<>();
    static final List<InBoth> SECOND = new ArrayList<>();
    static final List<Reference<InCache>> CACHE = new ArrayList<>();
    static final List<Reference<InMap>> WATCHERS = new ArrayList<>();
    static final ThreadLocal<List<InThreadLocal>> LOCAL = ThreadLocal.withInitial(ArrayList::new);

    private Leaks() {}

    static class Load {
        final byte[] bytes;

        Load(int length) {
            bytes = new byte[length];
        }
    }

    static final class InMap extends Load {
        InMap() {
            super(4000);
        }
    }

    static final class InTree extends Load {
        InTree() {
            super(3500);
        }
    }

    static final class InQueue extends Load {
        InQueue() {
            super(3000);
        }
    }

    static final class InBoth extends Load {
        InBoth() {
            super(2500);
        }
    }

    static final class InCache extends Load {
        InCache() {
            super(2200);
        }
    }

    static final class InThreadLocal extends Load {
        InThreadLocal() {
            super(2000);
        }
    }

    static final class InLocal extends Load {
        InLocal() {
            super(1800);
        }
    }

    public static void main(String[] args) throws IOException {
        List<InLocal> local = new ArrayList<>();
        do {
            for (int i = 0; i < ROUND; i++) {
                MAP.put(MAP.size(), new InMap());
                TREE.put(TREE.size(), new InTree());
                QUEUE.add(new InQueue());
                SECOND.add(new InBoth());
                FIRST.add(SECOND.get(SECOND.size() - 1));
                CACHE.add(new SoftReference<>(new InCache()));
                LOCAL.get().add(new InThreadLocal());
                local.add(new InLocal());
            }
            WATCHERS.add(new WeakReference<>(MAP.get(0)));
            System.out.println(MAP.size() == ROUND ? "ready" : "done");
        } while (System.in.read() != -1);
        Reference.reachabilityFence(local);
    }
}
