package workload;

import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.concurrent.locks.LockSupport;
import java.util.function.Supplier;

/** Compiled code that keeps references in odd places. It takes commands as {@link Main} does. */
public final class Hiding {
    private static final int CALLS_TO_COMPILE = 20_000;
    private static final Object CONSTANT = chain(InInstruction::new);

    private static volatile Object escaped;
    private static volatile long sum;
    private static volatile long rounds = 100;
    private static volatile boolean started;
    private static volatile boolean resting;

    private Hiding() {}

    static final class InArray extends Holders.Link {}

    static final class InInstruction extends Holders.Link {}

    static final class InVectorRegister extends Holders.Link {}

    public static void main(String[] args) throws Throwable {
        BufferedReader commands =
                new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        System.out.println("ready");
        for (String command; (command = commands.readLine()) != null; ) {
            run(command);
            System.out.println("done");
        }
        Runtime.getRuntime().halt(0);
    }

    private static void run(String command) throws Throwable {
        switch (command) {
            case "embed":
                for (int i = 0; i < CALLS_TO_COMPILE; i++) {
                    useConstant();
                }
                resting = true;
                Holders.start("embedding", Hiding::useConstant);
                escaped = null;
                Unsafely.clear(Hiding.class.getDeclaredField("CONSTANT"));
                System.gc();
                Holders.awaitQuiet();
                break;
            case "spill":
                for (int i = 0; i < CALLS_TO_COMPILE; i++) {
                    sum = spill(rounds);
                }
                // Nothing is left of those calls for a stale word to lead to.
                System.gc();
                rounds = Long.MAX_VALUE / 2;
                started = false;
                new Thread(() -> sum = spill(rounds), "spilling").start();
                while (!started) {
                    Thread.sleep(1);
                }
                System.gc();
                break;
            case "store":
                // No word of a live thread has seen the array.
                Thread maker =
                        new Thread(() -> escaped = new Object[] {null, chain(InArray::new)});
                maker.start();
                maker.join();
                repeat("spinning", Thread::onSpinWait);
                break;
            case "pause":
                repeat("pausing", Thread::getAllStackTraces);
                break;
            case "allocate":
                for (int i = 0; i < CALLS_TO_COMPILE; i++) {
                    allocate(i % 64);
                }
                repeat("allocating", () -> allocate(2000 + (int) (sum++ % 1024)));
                // By then its memory has been used before.
                while (sum < 30_000) {
                    Thread.sleep(1);
                }
                break;
            default:
                throw new IllegalArgumentException(command);
        }
    }

    private static void repeat(String name, Runnable step) {
        Runnable steps =
                () -> {
                    while (true) {
                        step.run();
                    }
                };
        new Thread(steps, name).start();
    }

    private static Holders.Link chain(Supplier<Holders.Link> maker) {
        Holders.Link head = null;
        for (int i = 0; i < 25; i++) {
            Holders.Link link = maker.get();
            link.next = head;
            head = link;
        }
        return head;
    }

    private static void useConstant() {
        rest();
        escaped = CONSTANT;
    }

    private static void rest() {
        while (resting) {
            LockSupport.park();
        }
    }

    private static Holders.Link held() {
        return chain(InVectorRegister::new);
    }

    /** Its loop needs every general register, while the method still holds four objects. */
    private static long spill(long count) {
        Holders.Link p = held(), q = held(), r = held(), s = held();
        started = true;
        long a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8, j = 9, k = 10, l = 11;
        for (long i = 0; i < count; i++) {
            a += b ^ i;
            b += c ^ a;
            c += d ^ b;
            d += e ^ c;
            e += f ^ d;
            f += g ^ e;
            g += h ^ f;
            h += j ^ g;
            j += k ^ h;
            k += l ^ j;
            l += a ^ k;
        }
        boolean isWhole = p.next != null & q.next != null & r.next != null & s.next != null;
        return isWhole ? a + b + c + d + e + f + g + h + j + k + l : 0;
    }

    /** An array of references, over memory that held numbers. */
    private static void allocate(int length) {
        escaped = new Object[length];
        long[] numbers = new long[length / 4];
        Arrays.fill(numbers, 0x1234567812345677L);
        escaped = numbers;
    }
}
