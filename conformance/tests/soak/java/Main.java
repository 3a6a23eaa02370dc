package soak;

import java.util.concurrent.CountDownLatch;

/**
 * Runs the activities that its arguments name, each on a thread of that name, all at once.
 * It prints "ready" once all have run, and ends with its input.
 */
public final class Main {
    private static final long STACK_BYTES = 256 << 10;

    private Main() {}

    public static void main(String[] names) throws Exception {
        Thread.setDefaultUncaughtExceptionHandler(Main::die);
        CountDownLatch started = new CountDownLatch(names.length);
        for (String name : names) {
            Activity activity = (Activity) Class.forName("soak." + name).getDeclaredConstructor().newInstance();
            new Thread(null, () -> repeat(activity, started), name, STACK_BYTES).start();
        }
        started.await();
        System.out.println("ready");
        while (System.in.read() >= 0) {}
        Runtime.getRuntime().halt(0);
    }

    private static void repeat(Activity activity, CountDownLatch started) {
        try {
            activity.step(0);
            started.countDown();
            for (int round = 1; ; round = (round + 1) & Integer.MAX_VALUE) {
                activity.step(round);
            }
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    /** A thread that dies has dropped needles that its ledger still lists. */
    private static void die(Thread thread, Throwable cause) {
        try {
            cause.printStackTrace();
        } finally {
            Runtime.getRuntime().halt(1);
        }
    }
}
