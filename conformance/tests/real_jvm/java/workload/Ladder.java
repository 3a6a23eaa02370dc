package workload;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.ThreadFactory;

/**
 * A thread that runs down a fixed ladder of calls and up again, so that its stack is known at any
 * instruction: {@link #depth} rungs, or one more. It takes commands as {@link Main} does.
 *
 * <p>The rungs do little, so that much of the time goes to calls, adapters and stubs.
 */
public final class Ladder {
    private static final Rung[] RUNGS = {
        new Copying(), new Interpreted(), new Locking(), new Timing(), new Interpreted(),
        new Interpreted(), new Catching(), new Spreading(), new Indirect(), new Loading(),
        new Computing(), new Last(),
    };
    private static final int WARM_UP = 20_000;
    private static final int SPINS = 500_000;
    private static final MethodHandle GET_LONG = Unsafely.method("getLong", long.class);

    private static volatile int depth;
    private static volatile long rounds;
    private static volatile long spins;
    private static volatile long address;
    private static volatile Object escaped;
    private static volatile boolean yielding;
    private static volatile boolean waiting;

    private Ladder() {}

    /** Only its rung's frame holds it. */
    static final class Held {
        long value;
    }

    public static void main(String[] args) throws Throwable {
        address = (long) Unsafely.method("allocateMemory", long.class).invoke(8L);
        BufferedReader commands =
                new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        for (String command; (command = commands.readLine()) != null; ) {
            run(command);
            System.out.println("done");
        }
        Runtime.getRuntime().halt(0);
    }

    private static void run(String command) throws Exception {
        switch (command) {
            case "climb":
                start(Thread::new);
                break;
            case "climb-virtually":
                yielding = true;
                Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
                Class<?> type = Class.forName("java.lang.Thread$Builder");
                start((ThreadFactory) type.getMethod("factory").invoke(builder));
                break;
            case "stay-mounted":
                yielding = false;
                awaitRounds(rounds + WARM_UP);
                break;
            case "collect":
                new Thread(Ladder::collect).start();
                break;
            case "wait":
                // The first wait throws the loop's compiled code away. A wait is counted and not
                // timed, since it must outlast both compilers on however slow a machine.
                for (int i = 0; i < 3; i++) {
                    waiting = false;
                    awaitRounds(rounds + WARM_UP / 4);
                    waiting = true;
                    for (long until = spins + SPINS; spins < until; ) {
                        Thread.sleep(1);
                    }
                }
                System.gc();
                Thread.sleep(300);
                break;
            case "fall":
                address = 16;
                break;
            default:
                throw new IllegalArgumentException(command);
        }
    }

    private static void start(ThreadFactory factory) throws InterruptedException {
        Thread thread = factory.newThread(Ladder::climb);
        thread.setName("climber");
        thread.start();
        awaitRounds(WARM_UP);
    }

    private static void awaitRounds(long count) throws InterruptedException {
        while (rounds < count) {
            Thread.sleep(1);
        }
    }

    private static void collect() {
        while (true) {
            System.gc();
        }
    }

    private static void climb() {
        while (true) {
            rounds += RUNGS[0].rung(0) == 0 ? 0 : 1;
            while (waiting) {
                spins++;
            }
        }
    }

    private static Held enter(int level) {
        depth = level + 1;
        Held held = new Held();
        escaped = held;
        escaped = null;
        return held;
    }

    private static long leave(int level, long result, Held held) {
        depth = level;
        return result + held.value;
    }

    /** Calls through the interface and through the class take different stubs. */
    interface Climbable {
        long rung(int level);
    }

    abstract static class Rung implements Climbable {
        @Override
        public abstract long rung(int level);
    }

    private static long next(int level) {
        Rung rung = RUNGS[level + 1];
        return level % 2 == 0 ? rung.rung(level + 1) : ((Climbable) rung).rung(level + 1);
    }

    static final class Copying extends Rung {
        private final Object[] objects = new Object[24];
        private final byte[] bytes = new byte[600];

        @Override
        public long rung(int level) {
            Held held = enter(level);
            System.arraycopy(objects, 0, objects, 1, objects.length - 1);
            System.arraycopy(bytes, 0, bytes, 1, bytes.length - 1);
            return leave(level, next(level), held);
        }
    }

    /** The tests keep the compilers from this one. */
    static final class Interpreted extends Rung {
        @Override
        public long rung(int level) {
            Held held = enter(level);
            return leave(level, RUNGS[level + 1].rung(level + 1), held);
        }
    }

    static final class Locking extends Rung {
        @Override
        public long rung(int level) {
            Held held = enter(level);
            synchronized (this) {
                held.value++;
            }
            return leave(level, next(level), held);
        }
    }

    static final class Timing extends Rung {
        @Override
        public long rung(int level) {
            Held held = enter(level);
            held.value = System.nanoTime() & 1;
            return leave(level, next(level), held);
        }
    }

    static final class Catching extends Rung {
        private static final RuntimeException THROWN = new IllegalStateException();

        @Override
        public long rung(int level) {
            Held held = enter(level);
            try {
                if (rounds % 8 == 0) {
                    apart();
                }
            } catch (IllegalStateException expected) {
                held.value++;
            }
            return leave(level, next(level), held);
        }

        private static void apart() {
            throw THROWN;
        }
    }

    static final class Spreading extends Rung {
        @Override
        public long rung(int level) {
            Held held = enter(level);
            return leave(level, apart(1, 2, 3, 4, 5, 6, 7, held, level), held);
        }

        private static long apart(
                long a, long b, long c, long d, long e, long f, long g, Held held, int level) {
            return next(level) + a + b + c + d + e + f + g + held.value;
        }
    }

    static final class Indirect extends Rung {
        private final MethodHandle next;

        Indirect() {
            MethodType type = MethodType.methodType(long.class, int.class);
            try {
                next = MethodHandles.lookup().findStatic(Ladder.class, "next", type);
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        }

        @Override
        public long rung(int level) {
            Held held = enter(level);
            try {
                return leave(level, (long) next.invokeExact(level), held);
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
        }
    }

    static final class Loading extends Rung {
        private Holders.Link head = new Holders.Link();

        @Override
        public long rung(int level) {
            Held held = enter(level);
            Holders.Link link = new Holders.Link();
            link.next = rounds % 16 == 0 ? null : head;
            for (head = link; link != null; link = link.next) {
                held.value++;
            }
            return leave(level, next(level), held);
        }
    }

    static final class Computing extends Rung {
        @Override
        public long rung(int level) {
            Held held = enter(level);
            held.value = (long) Math.pow(Math.sin(rounds), 4);
            return leave(level, next(level), held);
        }
    }

    static final class Last extends Rung {
        @Override
        public long rung(int level) {
            Held held = enter(level);
            if (yielding && rounds % 16 == 0) {
                Thread.yield();
            }
            try {
                held.value = (long) GET_LONG.invokeExact(address) & 1;
            } catch (Throwable e) {
                throw new AssertionError(e);
            }
            return leave(level, 1, held);
        }
    }
}
