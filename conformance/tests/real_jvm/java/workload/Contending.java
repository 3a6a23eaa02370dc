package workload;

import java.io.IOException;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;

/**
 * Threads that fight over three locks for ever, and cannot deadlock: each takes them in one order.
 * It prints "ready", and ends with its input.
 */
public final class Contending {
    private static final int THREADS = 6;
    private static final Object OUTER = new Guard();
    private static final Lock MIDDLE = new ReentrantLock();
    private static final Object INNER = new Guard();

    private static volatile long turns;

    private Contending() {}

    static final class Guard {}

    public static void main(String[] args) throws IOException {
        for (int i = 0; i < THREADS; i++) {
            Runnable turn = i % 2 == 0 ? Contending::outer : Contending::middle;
            new Thread(() -> {
                while (true) {
                    turn.run();
                    inner();
                }
            }, "contending-" + i).start();
        }
        System.out.println("ready");
        System.in.read();
        Runtime.getRuntime().halt(0);
    }

    private static void outer() {
        synchronized (OUTER) {
            middle();
        }
    }

    private static void middle() {
        MIDDLE.lock();
        try {
            inner();
        } finally {
            MIDDLE.unlock();
        }
    }

    private static void inner() {
        synchronized (INNER) {
            if (++turns % 64 == 0) {
                Thread.yield();
            }
        }
    }
}
