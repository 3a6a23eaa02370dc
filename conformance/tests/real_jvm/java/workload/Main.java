package workload;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.lang.ref.WeakReference;
import java.nio.charset.StandardCharsets;

/**
 * A heap with one of everything that a decoder must find.
 *
 * <p>It prints "ready", then takes commands on standard input and answers each with "done". It
 * ends with its input, so it cannot outlive a test. The one argument is the length of the list.
 */
public final class Main {
    private Main() {}

    public static void main(String[] args) throws Exception {
        int nodes = Integer.parseInt(args[0]);
        Shapes.create();
        Plugins.load();
        Holders.start();
        VirtualThreads.start();
        Node.build(nodes);

        BufferedReader commands =
                new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        for (String command; (command = commands.readLine()) != null; ) {
            run(command, nodes);
            System.out.println("done");
        }
        Runtime.getRuntime().halt(0);
    }

    private static void run(String command, int nodes) throws Exception {
        switch (command) {
            case "settle":
                settle();
                break;
            case "rebuild":
                Node.build(nodes);
                break;
            case "collect":
                collect(Churn::allocate);
                break;
            case "collect-busily":
                collect(Shared::readOneReferrer);
                break;
            case "squeeze":
                squeeze();
                break;
            case "segfault":
                Crashes.inNativeCode();
                break;
            case "exhaust":
                Crashes.outOfMemory();
                break;
            default:
                throw new IllegalArgumentException(command);
        }
    }

    /** Moves nearly every object, and leaves most pointers stale. */
    private static void settle() throws InterruptedException {
        awaitWarmUp();
        // The first collection promotes the ballast, so that the second relocates old pages.
        System.gc();
        Ballast.drop();
        System.gc();
        Shared.readOneReferrer();
        References.create();
        Holders.awaitQuiet();
    }

    /**
     * Waits out the collections that ZGC starts by itself as a new heap fills. One that came later
     * would heal the stale pointers and clear the weak references. It decides ten times a second.
     */
    private static void awaitWarmUp() throws InterruptedException {
        WeakReference<Object> clearedByCollection;
        do {
            clearedByCollection = new WeakReference<>(new Object());
            Thread.sleep(300);
        } while (clearedByCollection.get() == null);
    }

    /** The same collections and one that heals after them, while another thread repeats a step. */
    private static void collect(Runnable step) throws InterruptedException {
        Churn.start(step);
        System.gc();
        Ballast.drop();
        System.gc();
        System.gc();
        Churn.finish();
    }

    /** A collection in a full heap, so that a thread that loads a pointer has nowhere to copy to. */
    private static void squeeze() throws InterruptedException {
        Churn.start(Shared::readOneReferrer);
        Ballast.fillHeap();
        System.gc();
        Churn.finish();
        Ballast.emptyHeap();
    }
}
