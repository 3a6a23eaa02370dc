package workload;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.ref.Reference;
import java.lang.reflect.Method;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.locks.LockSupport;
import java.util.function.IntSupplier;

/** Threads that rest in the rarer kinds of frame. It takes commands as {@link Main} does. */
public final class Stacks {
    private static final int CALLS_TO_COMPILE = 20_000;
    private static final int DEPTH = 500;
    private static final List<Thread> THREADS = new ArrayList<>();

    private static volatile boolean resting;
    private static volatile Shape shape = new Shape();
    private static volatile Object escaped;
    private static volatile boolean spinning;

    private Stacks() {}

    static final class Held {}

    static final class InRunningThread extends Holders.Link {}

    static class Shape {
        int corners() {
            return 0;
        }
    }

    /** Loading this invalidates the code that took {@link Shape} to have no subclass. */
    static final class Square extends Shape {
        @Override
        int corners() {
            return 4;
        }
    }

    public static void main(String[] args) throws Exception {
        // An idle carrier would exit after a while, and change the heap under a test.
        System.setProperty("jdk.virtualThreadScheduler.parallelism", "1");
        System.setProperty("jdk.virtualThreadScheduler.maxPoolSize", "1");
        for (int i = 0; i < CALLS_TO_COMPILE; i++) {
            deoptimised();
            stackArguments();
            reflective();
            Ballast.drop();
        }
        resting = true;
        start("deoptimised", Stacks::deoptimised);
        start("stack-arguments", Stacks::stackArguments);
        start("reflective", Stacks::reflective);
        start("method-handle", Stacks::methodHandle);
        start("handler", () -> handler(3));
        start("deep", () -> deep(DEPTH));
        shape = (Shape) Class.forName("workload.Stacks$Square").getDeclaredConstructor().newInstance();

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
            case "collect":
                System.gc();
                Ballast.drop();
                System.gc();
                break;
            case "stir":
                // A thread that wakes brings only its newest frames up to date.
                THREADS.forEach(LockSupport::unpark);
                Thread.sleep(100);
                break;
            case "spin":
                Thread spinner = new Thread(Stacks::spin, "spinning");
                spinner.start();
                while (!spinning) {
                    Thread.sleep(1);
                }
                break;
            default:
                throw new IllegalArgumentException(command);
        }
        for (Thread thread : THREADS) {
            Holders.awaitRest(thread);
        }
        Holders.awaitQuiet();
    }

    /** Runs {@code body} on a platform thread and, where there are any, on a virtual one. */
    private static void start(String name, Callable<?> body) throws Exception {
        Runnable task =
                () -> {
                    try {
                        body.call();
                    } catch (Exception e) {
                        throw new AssertionError(e);
                    }
                };
        Thread platform = new Thread(task, name);
        platform.start();
        THREADS.add(platform);
        Holders.awaitRest(platform);
        if (Runtime.version().feature() >= 21) {
            Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
            Thread virtual = (Thread) start.invoke(null, task);
            virtual.setName("virtual-" + name);
            THREADS.add(virtual);
            Holders.awaitRest(virtual);
        }
    }

    /** An object that no optimisation can remove, among garbage. */
    private static Object held() {
        Object held = new Held();
        escaped = held;
        escaped = null;
        Ballast.add();
        return held;
    }

    /** The calls that warm it up take the same path, so that it stays compiled. */
    private static int rest() {
        LockSupport.unpark(Thread.currentThread());
        while (true) {
            LockSupport.park();
            if (!resting) {
                return 0;
            }
        }
    }

    private static int keep(Object... objects) {
        Reference.reachabilityFence(objects);
        return objects.length;
    }

    private static int deoptimised() {
        Object held = held();
        return shape.corners() + rest() + keep(held);
    }

    private static int stackArguments() {
        return eight(held(), held(), held(), held(), held(), held(), held(), held());
    }

    private static int eight(
            Object a, Object b, Object c, Object d, Object e, Object f, Object g, Object h) {
        return rest() + keep(a, b, c, d, e, f, g, h);
    }

    /** Enough calls make reflection generate an accessor, with a loader of its own. */
    private static Object reflective() throws ReflectiveOperationException {
        return IntSupplier.class.getMethod("getAsInt").invoke((IntSupplier) Stacks::rest);
    }

    private static int methodHandle() throws ReflectiveOperationException {
        MethodType type = MethodType.methodType(int.class, Object.class);
        try {
            return (int) MethodHandles.lookup().findStatic(Stacks.class, "drop", type).invoke(held());
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    /** Its argument is dead, though it still lies among the caller's operands. */
    private static int drop(Object argument) {
        argument = null;
        return rest();
    }

    private static int handler(int choice) {
        Object before = held();
        try {
            Object inside = held();
            switch (choice) {
                case 1:
                case 2:
                    return keep(inside);
                case 1000:
                    return keep(before);
                default:
                    throw new IllegalStateException();
            }
        } catch (IllegalStateException caught) {
            return rest();
        }
    }

    private static int deep(int depth) {
        Object held = held();
        if (depth % 100 == 0) {
            Thread.yield();
        }
        return (depth == 0 ? rest() : deep(depth - 1)) + keep(held);
    }

    private static void spin() {
        Holders.Link held = Holders.chain(InRunningThread::new);
        while (held.next != null) {
            spinning = true;
        }
    }
}
