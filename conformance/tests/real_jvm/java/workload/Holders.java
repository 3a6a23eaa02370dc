package workload;

import java.lang.ref.Reference;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.locks.LockSupport;
import java.util.concurrent.locks.ReentrantLock;
import java.util.function.Supplier;

/** Threads that rest for ever, each the only holder of a chain of a class of its own. */
final class Holders {
    private static final int CHAIN = 100;
    private static final int CALLS_TO_COMPILE = 20_000;
    private static final List<Thread> THREADS = new ArrayList<>();
    private static final ThreadLocal<Link> LOCAL = new ThreadLocal<>();
    private static final ReentrantLock LOCK = new ReentrantLock();
    private static final Object CONTENDED = new Object();

    private static volatile boolean warm;
    private static volatile Link forCompiled;
    private static volatile Link forInlined;

    private Holders() {}

    static class Link {
        Link next;
    }

    static final class InInterpretedFrame extends Link {}

    static final class OnOperandStack extends Link {}

    static final class InCompiledFrame extends Link {}

    static final class InInlinedFrame extends Link {}

    static final class InThreadLocal extends Link {}

    static final class InMonitor extends Link {}

    /** None is reachable, though a dead slot of a frame still points at the chain. */
    static final class InDeadSlot extends Link {}

    static void start() throws InterruptedException {
        start("interpreted", Holders::interpreted);
        start("operand", () -> keep(chain(OnOperandStack::new), restForEver()));
        start("dead-slot", () -> deadSlot(true));
        start("thread-local", Holders::threadLocal);
        start("waiting", Holders::waiting);
        start("owner", Holders::owner);
        start("blocked", Holders::blocked);
        start("lock-waiter", LOCK::lock);
        start("compiled", Holders::warmUpAndRest);
        while (!warm) {
            Thread.sleep(1);
        }
        awaitQuiet();
    }

    static void start(String name, Runnable body) throws InterruptedException {
        Thread thread = new Thread(body, name);
        thread.setDaemon(true);
        THREADS.add(thread);
        thread.start();
        awaitRest(thread);
    }

    /** Waits until these threads, and those that tidy up after a collection, have nothing to do. */
    static void awaitQuiet() throws InterruptedException {
        for (Thread thread : THREADS) {
            awaitRest(thread);
        }
        Thread.sleep(100);
    }

    static void awaitRest(Thread thread) throws InterruptedException {
        while (thread.getState() == Thread.State.RUNNABLE) {
            Thread.sleep(1);
        }
    }

    static Link chain(Supplier<Link> maker) {
        Link head = null;
        for (int i = 0; i < CHAIN; i++) {
            Link link = maker.get();
            link.next = head;
            head = link;
            Ballast.add();
        }
        return head;
    }

    static int restForEver() {
        while (true) {
            LockSupport.park();
        }
    }

    private static void keep(Link held, int unused) {
        Reference.reachabilityFence(held);
    }

    private static void interpreted() {
        Link held = chain(InInterpretedFrame::new);
        keep(held, restForEver());
    }

    private static void deadSlot(boolean taken) {
        if (taken) {
            Link onOnePathOnly = chain(InDeadSlot::new);
            keep(onOnePathOnly, 0);
        }
        restForEver();
    }

    private static void threadLocal() {
        LOCAL.set(chain(InThreadLocal::new));
        restForEver();
    }

    private static void waiting() {
        Link monitor = chain(InMonitor::new);
        synchronized (monitor) {
            try {
                while (true) {
                    monitor.wait();
                }
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        }
    }

    private static void owner() {
        LOCK.lock();
        synchronized (CONTENDED) {
            synchronized (new Object()) {
                try {
                    Thread.sleep(Long.MAX_VALUE);
                } catch (InterruptedException e) {
                    throw new AssertionError(e);
                }
            }
        }
    }

    private static void blocked() {
        synchronized (CONTENDED) {
            throw new AssertionError("the owner never lets go");
        }
    }

    /** The last call takes the very path that was compiled, so it is not deoptimised. */
    private static void warmUpAndRest() {
        for (int i = 0; i < CALLS_TO_COMPILE; i++) {
            LockSupport.unpark(Thread.currentThread());
            compiled();
        }
        forCompiled = chain(InCompiledFrame::new);
        forInlined = chain(InInlinedFrame::new);
        warm = true;
        compiled();
    }

    private static void compiled() {
        Link held = forCompiled;
        forCompiled = null;
        inlined();
        forCompiled = held;
    }

    private static void inlined() {
        Link held = forInlined;
        forInlined = null;
        do {
            LockSupport.park();
        } while (warm);
        forInlined = held;
    }
}
