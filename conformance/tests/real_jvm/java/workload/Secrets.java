package workload;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/**
 * Plants a secret in every kind of place that a process has. Each text starts with "sEcReT", and
 * each number has 0x5ec2e7a1 in its upper half. It prints "ready", and ends with its input.
 */
public final class Secrets {
    private static final long BASE = 0x5ec2e7a100000000L;
    private static final long CONSTANT = BASE + 1;
    private static final CountDownLatch PLANTED = new CountDownLatch(3);
    private static volatile boolean spins;
    private static long inStatic;
    private static Secrets kept;

    private final long inField = number(3);
    private final double inDouble = Double.longBitsToDouble(number(4));
    private final int inInt = (int) (number(0) >> 32);
    private final Object[] held = {
        new long[] {number(5)},
        text("bytes").getBytes(StandardCharsets.ISO_8859_1),
        text("chars").toCharArray(),
        text("latin"),
        text("wide") + '\u20ac',
        "sEcReT-literal",
        new IllegalStateException(text("message")),
        ByteBuffer.allocateDirect(64).put(text("direct").getBytes(StandardCharsets.ISO_8859_1)),
    };

    public static void main(String[] arguments) throws IOException, InterruptedException {
        inStatic = number(2);
        kept = new Secrets();
        start(() -> rest(number(6), kept, true));
        start(Secrets::restCompiled);
        start(Secrets::spin);
        PLANTED.await();
        System.out.println("ready");
        while (System.in.read() >= 0) {
            spins = true;
            synchronized (PLANTED) {
                PLANTED.notifyAll();
            }
        }
    }

    private static long number(int which) {
        return BASE + which;
    }

    private static String text(String place) {
        return "sEcReT-".concat(place);
    }

    private static void start(Runnable task) {
        Thread thread = new Thread(task, text("thread"));
        thread.setDaemon(true);
        thread.start();
    }

    private static long rest(long local, Secrets holder, boolean parks) {
        if (parks) {
            leaveSlack(40, number(7));
            PLANTED.countDown();
        }
        while (parks) {
            LockSupport.park();
        }
        return local ^ holder.inField ^ CONSTANT;
    }

    private static long leaveSlack(int depth, long value) {
        return depth == 0 ? value : leaveSlack(depth - 1, value) ^ value;
    }

    private static void restCompiled() {
        for (int round = 0; round <= 1000; round++) {
            inStatic |= rest(number(8), new Secrets(), round == 1000) & 0;
        }
    }

    /** It runs once a line has been read, with a secret in a register. */
    private static void spin() {
        synchronized (PLANTED) {
            PLANTED.countDown();
            try {
                while (!spins) {
                    PLANTED.wait();
                }
            } catch (InterruptedException stop) {
                return;
            }
        }
        System.out.println("spinning");
        inStatic = loop(number(9), new Secrets());
    }

    private static long loop(long value, Secrets holder) {
        long sum = 0;
        while (spins) {
            sum ^= value;
        }
        return sum + holder.inInt + (long) holder.inDouble + holder.held.length;
    }
}
